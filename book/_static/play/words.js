// What the page says: during the task, and about its results.

const Words = (() => {
  const READER = { name: "you", own: "your" };
  const SIMULATED = { name: "the simulated player", own: "the simulated player's" };
  const S3 = 2; // the state in which the common action is only second best
  const A1 = 0; // the common action
  // A point that is above the frontier by less than this reward can't be seen to be above it.
  const VISIBLE_REWARD = 0.005;
  // One different answer can move complexity by more than this, so it earns no direction.
  const SLIGHT_BITS = 0.05;

  const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
  const percent = (share) => `${Math.round(100 * share)}%`;
  const counted = (n, thing) => `${n} ${thing}${n === 1 ? "" : "s"}`;
  const rounded = (value) => Number(value.toFixed(2));
  const number = (value) => rounded(value).toFixed(2).replace("-", "−");
  const signed = (value) => (rounded(value) > 0 ? "+" : "") + number(value);

  // During the task

  // What to say before a block, in a pause, or at the end.
  function message(play) {
    const block = Task.currentBlock(play);
    if (!block) {
      const text = "Now see what your choices say about you.";
      return { title: "That's both blocks", text, button: "See my results" };
    }
    const seconds = counted(PLAY.deadlines[block.condition] / 1000, "second");
    const deadline = `You have ${seconds} for each shape.`;
    if (block.trials.length > 0) {
      const text = `${counted(block.toCome.length, "trial")} left in this block. ${deadline}`;
      return { title: "Paused", text, button: "Carry on" };
    }
    const isFirst = block === play.blocks[0];
    const advice = isFirst
      ? "Answer with J, K or L, or tap a button below. Find out what pays."
      : "The shapes are new, so you must learn afresh.";
    const title = `Block ${isFirst ? 1 : 2} of 2: ${block.condition}`;
    return { title, text: `${deadline} ${advice}`, button: "Start" };
  }

  function feedback(trial) {
    if (trial.action === null) return "Too slow!";
    return trial.reward > 0 ? "+1 point" : "No point";
  }

  // The change between the blocks

  // A change is clear if its interval, as printed, leaves out zero.
  function isClear(change) {
    return rounded(change.high) < 0 || rounded(change.low) > 0;
  }

  function headline({ change }, who) {
    if (!change) return "There are too few answers to compare the blocks.";
    const own = capitalised(who.own);
    const direction = change.estimate < 0 ? "simpler" : "more complex";
    if (isClear(change)) return `${own} policy was ${direction} in the hurried block.`;
    if (Math.abs(change.estimate) < SLIGHT_BITS) {
      return `${own} two policies look about equally complex.`;
    }
    return `${own} policy looks ${direction} in the hurried block, but that could be chance.`;
  }

  function whatChanged({ blocks, change }, who) {
    const [relaxed, hurried] = blocks;
    const meaning = isClear(change)
      ? "It leaves out zero, so the change is <em>clear</em>: chance is an unlikely explanation."
      : "It includes zero, so the change is not <em>clear</em>: there may have been none.";
    return `${capitalised(who.own)} complexity was ${number(relaxed.complexity)} bits when relaxed,
      and ${number(hurried.complexity)} when hurried. The change is ${signed(change.estimate)} bits,
      with a 95% interval from ${signed(change.low)} to ${signed(change.high)}. The true change
      is probably in that range. ${meaning}`;
  }

  function howLittleItShows({ change }, who) {
    const people = PLAY.participants;
    const width = rounded(change.high) - rounded(change.low);
    return `<strong>How much can one play show?</strong> The interval of ${who.own} change is
      ${number(width)} bits wide. The ${people.n_people} real participants changed by
      ${signed(people.change)} bits on average. Taken one at a time like this,
      ${percent(people.share_clear_fall)} of them show a clear fall, and
      ${percent(people.share_clear_rise)} a clear rise. An experiment gets its answer by putting
      many people together.`;
  }

  function blockOrder({ first }, who) {
    const other = Task.CONDITIONS.find((condition) => condition !== first);
    const changeWhen = (condition) => signed(PLAY.participants[`change_${condition}_first`]);
    return `One play can't separate the deadline from practice, tiredness or luck with new shapes.
      ${capitalised(who.name)} played the ${first} block first. Participants who did so changed by
      ${changeWhen(first)} bits on average, and the others by ${changeWhen(other)}.`;
  }

  function missingAnswers({ block, answersInState, nAnswered }, who) {
    const opening = `In the ${block.condition} block, ${who.name}`;
    if (nAnswered === 0) return `${opening} missed every trial, so there is no policy to measure.`;
    const unanswered = block.shapeOfState.filter((_, state) => answersInState[state] === 0);
    if (unanswered.length > 0) {
      return `${opening} never answered the ${unanswered.join(" or the ")}. That block's measures
        rest on the remaining trials alone.`;
    }
    const fewest = Math.min(...answersInState);
    const shape = block.shapeOfState[answersInState.indexOf(fewest)];
    return `${opening} answered the ${shape} on only ${counted(fewest, "trial")}.`;
  }

  // Gives the paragraphs that follow the headline.
  function findings(result, who) {
    if (result.change) return [whatChanged(result, who)];
    const short = result.blocks.filter((measured) => !Measures.hasEnoughAnswers(measured));
    const need = `A comparison needs ${Measures.FEWEST_ANSWERS} answers to every shape.`;
    return [...short.map((measured) => missingAnswers(measured, who)), need];
  }

  // Gives the paragraph that follows the policies, if they can be compared.
  function commonAction({ blocks, change }, who) {
    if (!change) return [];
    const [relaxed, hurried] = blocks.map(
      ({ counts, answersInState }) => `${counts[S3][A1]} of ${answersInState[S3]}`,
    );
    const people = PLAY.participants;
    const text = `A1 is best in two of the three states, so it is the <em>common action</em>. The
      theory says that hurried people fall back on it even in S3, where it is second best. In S3,
      ${who.name} took A1 in ${relaxed} answers when relaxed, and ${hurried} when hurried. On
      average, the real participants took it in ${percent(people.a1_in_s3_relaxed)} of answers when
      relaxed, and ${percent(people.a1_in_s3_hurried)} when hurried.`;
    return [text];
  }

  // Gives the paragraphs that say how far a change can be trusted.
  function limits(result, who) {
    if (!result.change) return [];
    return [howLittleItShows(result, who), blockOrder(result, who)];
  }

  // What is unusual in one block

  function remarksOnBlock(measured, who) {
    if (measured.nAnswered === 0) return [];
    const { condition } = measured.block;
    const remarks = [];
    if (measured.nActions === 1) {
      remarks.push(`In the ${condition} block, ${who.name} took only one action. It says nothing
        about the state, so the complexity is exactly zero.`);
    }
    if (measured.alwaysBest) {
      remarks.push(`Every answer in the ${condition} block was the best action for its state.`);
    }
    if (rounded(measured.complexity) < 0) {
      remarks.push(`The ${condition} estimate is below zero, which true complexity never is. The
        estimator subtracts what chance would add, and here that was more than it found.`);
    }
    if (measured.reward > Measures.frontierAt(measured.complexity) + VISIBLE_REWARD) {
      const fromMisses = measured.nMissed > 0 ? " Misses can also change the mix of states." : "";
      remarks.push(`The ${condition} point is above the frontier, where no policy can stay in the
        long run. In ${counted(measured.nAnswered, "answer")}, the rewards can be lucky and the
        estimate of complexity can be low.${fromMisses}`);
    }
    return remarks;
  }

  function remarks({ blocks }, who) {
    return blocks.flatMap((measured) => remarksOnBlock(measured, who));
  }

  return {
    READER,
    SIMULATED,
    capitalised,
    percent,
    counted,
    number,
    message,
    feedback,
    headline,
    findings,
    commonAction,
    limits,
    remarks,
  };
})();
