// From trials to numbers, by the library's methods. Browser tests hold the two to the same values.
// A table of counts has a row for each state and a column for each action. Information is in nats
// until `measureBlock` turns it into bits.

const Measures = (() => {
  // These four are explained in pcutils/measures/uncertainty.py.
  const Z95 = 1.959963984540054;
  const IMAGINARY_TRIALS = 2;
  const SPARSE_BIAS = 0.25;
  const REPEATS_Z = 2;
  // Blocks are compared only if each state has so many answers. The tests check the interval of
  // the change down to this number.
  const FEWEST_ANSWERS = 5;

  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const mean = (values) => sum(values) / values.length;
  const stateTotals = (counts) => counts.map(sum);
  const column = (counts, action) => counts.map((row) => row[action]);
  const actionTotals = (counts) => counts[0].map((_, action) => sum(column(counts, action)));
  const toBits = (nats) => nats / Math.LN2;

  function countChoices(trials) {
    const counts = Task.STATES.map(() => Task.ACTIONS.map(() => 0));
    for (const { state, action } of trials) counts[state][action] += 1;
    return counts;
  }

  // The estimators know only the states and actions that occurred.
  function withoutEmpty(counts) {
    const taken = actionTotals(counts);
    const rows = counts.filter((row) => sum(row) > 0);
    return rows.map((row) => row.filter((_, action) => taken[action] > 0));
  }

  // What the last of n trials adds to n log n. The jackknife uses it in place of log n.
  function step(n) {
    const nLogN = (count) => (count > 0 ? count * Math.log(count) : 0);
    return nLogN(n) - nLogN(n - 1);
  }

  // The jackknife estimate of policy complexity: `from_counts` in pcutils/complexity.py.
  function complexity(counts) {
    const ceiling = Math.log(Math.min(counts.length, counts[0].length));
    if (ceiling === 0) return 0; // There is only one state, or only one action.
    const weighted = (values) => sum(values.map((n) => n * step(n)));
    const overCells = weighted(counts.flat());
    const overStates = weighted(stateTotals(counts));
    const overActions = weighted(actionTotals(counts));
    const nTrials = sum(counts.flat());
    const estimate = (overCells - overStates - overActions) / nTrials + step(nTrials);
    return Math.min(estimate, ceiling);
  }

  // The next four functions follow their namesakes in pcutils/measures/uncertainty.py.

  function jackknifeVariance(counts) {
    const inState = stateTotals(counts);
    const ofAction = actionTotals(counts);
    const cells = counts.flatMap((row, state) =>
      row.map((n, action) => ({
        influence: step(n) - step(inState[state]) - step(ofAction[action]),
        weight: n + IMAGINARY_TRIALS / row.length,
      })),
    );
    const totalWeight = sum(cells.map((cell) => cell.weight));
    const average = (value) => sum(cells.map((cell) => cell.weight * value(cell))) / totalWeight;
    const centre = average((cell) => cell.influence);
    const spread = average((cell) => (cell.influence - centre) ** 2);
    return spread / Math.max(sum(inState) - 1, 1);
  }

  // The hits beyond chance as a share of the most possible, or 0 if they may be luck.
  function beyondChance(hits, tries, chance) {
    const extra = hits - tries * chance;
    const mostExtra = tries * (1 - chance);
    const binomialSd = Math.sqrt(mostExtra * chance);
    return extra > REPEATS_Z * binomialSd ? extra / mostExtra : 0;
  }

  // How many trials are worth one, if states came in stretches within which actions repeated.
  function designEffect(counts, trials) {
    let stays = 0;
    let repeats = 0;
    for (let now = 1; now < trials.length; now++) {
      if (trials[now].state !== trials[now - 1].state) continue;
      stays += 1;
      if (trials[now].action === trials[now - 1].action) repeats += 1;
    }
    const usedCells = counts.flat().filter((n) => n > 0);
    if (trials.length - repeats === usedCells.length) return 1; // one stretch for each cell

    const pairs = (sizes) => sum(sizes.map((n) => n * (n - 1)));
    const sameState = pairs(stateTotals(counts));
    const staying = beyondChance(stays, trials.length - 1, sameState / pairs([trials.length]));
    const repeating = beyondChance(repeats, stays, pairs(usedCells) / sameState);
    const correlation = staying * repeating;
    return (1 + correlation) / (1 - correlation);
  }

  function complexityInterval(seen, inflation) {
    const estimate = complexity(seen);
    // Another action was possible, even if only one was seen.
    const counts = seen[0].length > 1 ? seen : seen.map((row) => [...row, 0]);
    const cells = counts.flat();
    const nTrials = sum(cells);
    const nEffective = nTrials / inflation;

    const df = (counts.length - 1) * (counts[0].length - 1);
    const varianceAtChance = df / (2 * nEffective ** 2);
    const margin = Z95 * Math.sqrt(jackknifeVariance(counts) * inflation + varianceAtChance);
    const skew = Z95 ** 2 / (2 * nEffective);

    const sparseShare = cells.filter((n) => n <= 1).length / cells.length;
    const fromSparseness = sparseShare ** 2 * cells.length * SPARSE_BIAS;
    const fromRepeats = (df * (inflation - 1)) / 2;
    const bias = (fromSparseness + fromRepeats) / nTrials;

    const floor = Math.min(estimate, 0);
    const low = Math.max(estimate - margin - bias, floor);
    const high = Math.min(estimate + margin + skew, Math.log(counts.length));
    return { estimate, low, high };
  }

  // Misses are counted, and then left out. A block with no answer has no further measures.
  function measureBlock(block) {
    const answered = block.trials.filter((trial) => trial.action !== null);
    const counts = countChoices(answered);
    const tally = {
      block,
      counts,
      answersInState: stateTotals(counts),
      nAnswered: answered.length,
      nMissed: block.trials.length - answered.length,
    };
    if (answered.length === 0) return tally;

    const seen = withoutEmpty(counts);
    const { estimate, low, high } = complexityInterval(seen, designEffect(seen, answered));
    const times = answered.map((trial) => trial.rt);
    return {
      ...tally,
      nActions: seen[0].length,
      alwaysBest: answered.every(({ state, action }) => action === Task.bestAction(state)),
      complexity: toBits(estimate),
      low: toBits(low),
      high: toBits(high),
      reward: mean(answered.map((trial) => trial.reward)),
      rt: times.includes(null) ? undefined : mean(times), // A simulated player has no times.
    };
  }

  // Hurried minus relaxed, in bits. Its 95% limits combine the two blocks' own, by the method of
  // variance estimates recovery (Zou & Donner, 2008).
  function changeInComplexity(relaxed, hurried) {
    const below = (block) => block.complexity - block.low;
    const above = (block) => block.high - block.complexity;
    const estimate = hurried.complexity - relaxed.complexity;
    return {
      estimate,
      low: estimate - Math.hypot(below(hurried), above(relaxed)),
      high: estimate + Math.hypot(above(hurried), below(relaxed)),
    };
  }

  function hasEnoughAnswers(measured) {
    return Math.min(...measured.answersInState) >= FEWEST_ANSWERS;
  }

  // `blocks` has the relaxed block and then the hurried one, whichever was played first.
  // `change` is null if they have too few answers to compare.
  function measurePlay(play) {
    const blockOf = (condition) => play.blocks.find((block) => block.condition === condition);
    const blocks = Task.CONDITIONS.map(blockOf).map(measureBlock);
    const change = blocks.every(hasEnoughAnswers) ? changeInComplexity(...blocks) : null;
    return { blocks, change, first: play.blocks[0].condition };
  }

  // The frontier's height at a complexity in bits. A negative estimate gets the height at zero.
  function frontierAt(bits) {
    const next = PLAY.frontier.findIndex(([pointBits]) => pointBits >= bits);
    if (next === 0) return PLAY.frontier[0][1];
    if (next === -1) return PLAY.frontier.at(-1)[1];
    const [leftBits, leftReward] = PLAY.frontier[next - 1];
    const [rightBits, rightReward] = PLAY.frontier[next];
    const along = (bits - leftBits) / (rightBits - leftBits);
    return leftReward + along * (rightReward - leftReward);
  }

  return { FEWEST_ANSWERS, measurePlay, hasEnoughAnswers, frontierAt };
})();
