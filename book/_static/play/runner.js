// Runs the trials, in a dialog that fills the screen.
// A trial has three phases: "blank", "choice" and "feedback". Otherwise the phase is "message".

const Runner = (() => {
  const LEAD_IN_MS = 1000; // time to move a hand from the Start button to the keys
  const BLANK_MS = 300; // so that a state shown twice running is seen to be a new trial
  const FEEDBACK_MS = 600;
  // These work like J, K and L, for keyboards that lack those letters.
  const DIGITS = ["1", "2", "3"];

  const dialog = document.getElementById("play-dialog");
  const part = (name) => dialog.querySelector(`.play-${name}`);
  const buttons = [...dialog.querySelectorAll(".play-keys button")];

  let play;
  let onProgress;
  let timer;
  let shownAt; // when the state appeared, in ms

  // Takes up a play where it was left. `callback` is called after each trial.
  function open(chosenPlay, callback) {
    play = chosenPlay;
    onProgress = callback;
    dialog.showModal();
    showMessage();
  }

  function phase() {
    return dialog.dataset.phase;
  }

  // Whatever the last phase had planned is cancelled. The stylesheet shows what each phase needs.
  function enter(newPhase) {
    clearTimeout(timer);
    dialog.dataset.phase = newPhase;
    delete dialog.dataset.outcome;
    part("feedback").textContent = "";
    buttons.forEach((button) => button.classList.remove("chosen"));
  }

  function showMessage() {
    enter("message");
    const { title, text, button } = Words.message(play);
    part("title").textContent = title;
    part("text").textContent = text;
    part("go").textContent = button;
    showScore();
    part("go").focus();
  }

  function showScore() {
    const trials = Task.allTrials(play);
    const paid = trials.filter((trial) => trial.reward > 0);
    part("points").textContent = `Points: ${paid.length}`;
    part("progress").value = trials.length / (PLAY.nTrials * play.blocks.length);
  }

  function go() {
    if (!Task.currentBlock(play)) return dialog.close();
    dialog.focus(); // The button is about to be hidden, and key presses must still come here.
    showBlank(LEAD_IN_MS);
  }

  function showBlank(duration) {
    enter("blank");
    timer = setTimeout(showState, duration);
  }

  function showState() {
    enter("choice");
    const block = Task.currentBlock(play);
    const { state } = block.toCome[0];
    part("state").innerHTML = Drawing.shape(block.shapeOfState[state]);
    shownAt = performance.now();
    timer = setTimeout(() => finishTrial(null, null), PLAY.deadlines[block.condition]);
  }

  function press(key) {
    if (phase() !== "choice") return;
    const block = Task.currentBlock(play);
    const rt = Math.round(performance.now() - shownAt);
    // A busy browser can run the deadline's timer late.
    if (rt > PLAY.deadlines[block.condition]) return finishTrial(null, null);
    finishTrial(block.actionOfKey[key], rt);
    buttons[key].classList.add("chosen");
  }

  function finishTrial(action, rt) {
    enter("feedback");
    const block = Task.currentBlock(play);
    const trial = Task.finishTrial(block, action, rt);
    dialog.dataset.outcome = trial.reward > 0 ? "paid" : "unpaid";
    part("feedback").textContent = Words.feedback(trial);
    showScore();
    onProgress();
    const next = block.toCome.length > 0 ? () => showBlank(BLANK_MS) : showMessage;
    timer = setTimeout(next, FEEDBACK_MS);
  }

  // Stops the clock. A trial that is on show counts as neither an answer nor a miss.
  function interrupt() {
    if (phase() === "choice") Task.postponeTrial(Task.currentBlock(play));
    enter("message");
  }

  function pause() {
    if (!dialog.open || phase() === "message") return;
    interrupt();
    showMessage();
  }

  // This listens to the dialog alone, so the rest of the page keeps its keys.
  dialog.addEventListener("keydown", (event) => {
    event.stopPropagation(); // The theme's shortcuts, such as "/" to search, must not interrupt.
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const name = event.key.toUpperCase();
    const key = Math.max(Task.KEYS.indexOf(name), DIGITS.indexOf(name));
    // A key that is held down must answer only once, and so must Enter on a button.
    if (key >= 0 || event.repeat) event.preventDefault();
    if (key >= 0 && !event.repeat) press(key);
  });

  buttons.forEach((button, key) => {
    // A touch counts when the finger lands, as a key does. A click would wait until it lifts.
    button.addEventListener("pointerdown", () => press(key));
    // A click with no pointer comes from the keyboard, or from assistive software.
    button.addEventListener("click", (event) => {
      if (event.detail === 0) press(key);
    });
  });

  part("go").addEventListener("click", go);
  part("stop").addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", interrupt); // Escape closes it too.

  // The reader has gone elsewhere: to another tab, another window, or the book's search box.
  document.addEventListener("visibilitychange", pause);
  window.addEventListener("blur", pause);
  document.addEventListener("focusin", (event) => {
    if (!dialog.contains(event.target)) pause();
  });

  return { open };
})();
