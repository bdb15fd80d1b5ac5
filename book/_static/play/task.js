// The task as plain data: what is shown, what it pays, and the file in which it is saved.
// PLAY holds the settings, from tools/play.py. States, actions and keys are numbered from 0.

const Task = (() => {
  const STATES = [0, 1, 2];
  const ACTIONS = [0, 1, 2];
  const KEYS = ["J", "K", "L"];
  const CONDITIONS = ["relaxed", "hurried"];
  // Each block gets a set of its own, so that nothing learned about a state carries over.
  const SHAPE_SETS = [
    ["star", "moon", "square"],
    ["heart", "triangle", "ring"],
  ];

  // Gives a function that draws numbers from 0 to 1, by the generator Mulberry32.
  // JavaScript's own generator takes no seed.
  function generator(seed) {
    let counter = seed;
    return () => {
      counter = (counter + 0x6d2b79f5) | 0;
      let bits = Math.imul(counter ^ (counter >>> 15), counter | 1);
      bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
      bits ^= bits >>> 14;
      return (bits >>> 0) / 2 ** 32;
    };
  }

  function pick(items, random) {
    return items[Math.floor(random() * items.length)];
  }

  // Fisher and Yates's shuffle, which makes every order equally likely.
  function shuffled(items, random) {
    const result = [...items];
    for (let last = result.length - 1; last > 0; last--) {
      const other = Math.floor(random() * (last + 1));
      [result[last], result[other]] = [result[other], result[last]];
    }
    return result;
  }

  function newBlock(condition, shapes, random) {
    const states = Array.from({ length: PLAY.nTrials }, (_, trial) => trial % STATES.length);
    return {
      condition,
      shapeOfState: shuffled(shapes, random),
      actionOfKey: shuffled(ACTIONS, random),
      // A trial will pay if its draw is below the chosen action's probability of reward.
      toCome: shuffled(states, random).map((state) => ({ state, draw: random() })),
      trials: [],
    };
  }

  // The seed settles all that is random, and names the play. `first` may name the first condition.
  function newPlay(seed, first) {
    const random = generator(seed);
    const shapeSets = shuffled(SHAPE_SETS, random);
    const order = shuffled(CONDITIONS, random);
    if (order[1] === first) order.reverse();
    return {
      id: `play-${seed.toString(16).padStart(8, "0")}`,
      blocks: order.map((condition, place) => newBlock(condition, shapeSets[place], random)),
      seenAnswer: false,
      saved: false,
    };
  }

  // Gives the block that has trials to come, or undefined once the play is over.
  function currentBlock(play) {
    return play.blocks.find((block) => block.toCome.length > 0);
  }

  function allTrials(play) {
    return play.blocks.flatMap((block) => block.trials);
  }

  // Ends the block's next trial. For a miss, the action and the response time (ms) are null.
  function finishTrial(block, action, rt) {
    const { state, draw } = block.toCome.shift();
    const paid = action !== null && draw < PLAY.rewards[state][action];
    const trial = { state, action, reward: paid ? 1 : 0, rt };
    block.trials.push(trial);
    return trial;
  }

  // Moves the next trial to the end of its block, so that a pause buys no time to think.
  function postponeTrial(block) {
    block.toCome.push(block.toCome.shift());
  }

  function bestAction(state) {
    const rewards = PLAY.rewards[state];
    return rewards.indexOf(Math.max(...rewards));
  }

  function keyOf(block, action) {
    return KEYS[block.actionOfKey.indexOf(action)];
  }

  // The simulated player. These numbers are made up, to give a change that is easy to see.
  const ATTENTION = { relaxed: 0.8, hurried: 0.45 }; // how often it takes the best action outright
  const GUESSES = [0, 0, 0, 1, 2]; // Otherwise it picks one of these, so mostly A1.

  function simulate(seed) {
    const play = newPlay(seed);
    const random = generator(~seed); // Its choices must not reuse the draws that made the task.
    for (const block of play.blocks) {
      for (const { state } of [...block.toCome]) {
        const attends = random() < ATTENTION[block.condition];
        const action = attends ? bestAction(state) : pick(GUESSES, random);
        finishTrial(block, action, null);
      }
    }
    return play;
  }

  function rowsOfBlock(play, block) {
    return block.trials.map(({ state, action, reward, rt }, index) => ({
      participant: play.id,
      order: `${play.blocks[0].condition}-first`,
      seen_answer: play.seenAnswer ? "yes" : "no",
      block: play.blocks.indexOf(block) + 1,
      condition: block.condition,
      trial: index + 1,
      state: state + 1,
      shape: block.shapeOfState[state],
      action: action === null ? "miss" : action + 1,
      key: action === null ? "" : keyOf(block, action),
      reward,
      rt: rt ?? "",
      q1: PLAY.rewards[state][0],
      q2: PLAY.rewards[state][1],
      q3: PLAY.rewards[state][2],
    }));
  }

  function toCsv(play) {
    const rows = play.blocks.flatMap((block) => rowsOfBlock(play, block));
    const header = Object.keys(rows[0]);
    const lines = [header, ...rows.map(Object.values)];
    return lines.map((cells) => `${cells.join(",")}\n`).join("");
  }

  return {
    STATES,
    ACTIONS,
    KEYS,
    CONDITIONS,
    generator,
    newPlay,
    currentBlock,
    allTrials,
    finishTrial,
    postponeTrial,
    bestAction,
    keyOf,
    simulate,
    toCsv,
  };
})();
