// The page around the task: its buttons, its results, and saving the trials.

(() => {
  const STORAGE_KEY = "policy-compression-play";
  const part = (name) => document.getElementById(`play-${name}`);

  let play = null;
  let seenAnswer = false;
  let nSimulated = 0; // The nth simulated player that the reader asks for has the seed n.

  // The tab remembers the play, so that a reload or a visit to a chapter loses no trial.
  function recall() {
    try {
      const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
      if (stored === null) return;
      play = stored.play;
      seenAnswer = stored.seenAnswer;
    } catch {
      // The reader has blocked storage.
    }
  }

  function remember() {
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ play, seenAnswer }));
    } catch {
      // With storage blocked, the play lasts only as long as the page.
    }
  }

  const nTrialsDone = () => (play ? Task.allTrials(play).length : 0);
  const isFinished = () => play !== null && !Task.currentBlock(play);
  const paragraphs = (texts) => texts.map((text) => `<p>${text}</p>`).join("");

  function fillResults(shownPlay, who) {
    const result = Measures.measurePlay(shownPlay);
    part("simulated-label").hidden = who !== Words.SIMULATED;
    part("headline").textContent = Words.headline(result, who);
    part("findings").innerHTML = paragraphs(Words.findings(result, who));
    part("policies").innerHTML = Drawing.policies(result);
    part("common-action").innerHTML = paragraphs(Words.commonAction(result, who));
    part("plane").innerHTML = Drawing.plane(result) + Drawing.legend(who);
    part("remarks").innerHTML = paragraphs(Words.remarks(result, who));
    part("limits").innerHTML = paragraphs(Words.limits(result, who));
    part("numbers").innerHTML = Drawing.numbers(result);
  }

  // Until they are asked for, a simulated player's results are there only to be printed.
  function update() {
    const finished = isFinished();
    const underWay = nTrialsDone() > 0 && !finished;
    const revealed = finished || nSimulated > 0;
    if (finished) fillResults(play, Words.READER);
    else fillResults(Task.simulate(Math.max(nSimulated, 1)), Words.SIMULATED);
    document.body.classList.toggle("play-revealed", revealed);
    part("results").hidden = false;

    part("start").hidden = nTrialsDone() > 0;
    part("resume").hidden = !underWay;
    part("again").hidden = nTrialsDone() === 0;
    part("again").textContent = finished ? "Play again" : "Start afresh";
    part("simulate").hidden = finished;
    part("save").disabled = !finished;
    part("status").textContent = status();

    seenAnswer ||= revealed;
    if (play && !finished) play.seenAnswer = seenAnswer;
    remember();
  }

  function status() {
    if (isFinished()) return "You have finished. Your results are below.";
    if (nTrialsDone() === 0) return "";
    return `You stopped after ${Words.counted(nTrialsDone(), "trial")}.`;
  }

  function goToResults() {
    part("results").scrollIntoView({ behavior: "instant" });
    part("headline").focus({ preventScroll: true });
  }

  function startNewPlay() {
    const unsaved = nTrialsDone() > 0 && !play.saved;
    const question = `Discard your ${Words.counted(nTrialsDone(), "unsaved trial")}?`;
    if (unsaved && !confirm(question)) return;
    const [seed] = crypto.getRandomValues(new Uint32Array(1));
    const first = new URLSearchParams(location.search).get("first");
    play = Task.newPlay(seed, first);
    nSimulated = 0;
    update();
    Runner.open(play, remember);
  }

  function showSimulatedPlayer() {
    nSimulated += 1;
    update();
    goToResults();
  }

  function save() {
    const file = new Blob([Task.toCsv(play)], { type: "text/csv" });
    const link = document.createElement("a");
    link.href = URL.createObjectURL(file);
    link.download = `${play.id}.csv`;
    link.click();
    play.saved = true;
    remember();
  }

  part("start").addEventListener("click", startNewPlay);
  part("again").addEventListener("click", startNewPlay);
  part("resume").addEventListener("click", () => Runner.open(play, remember));
  part("simulate").addEventListener("click", showSimulatedPlayer);
  part("simulate-another").addEventListener("click", showSimulatedPlayer);
  part("save").addEventListener("click", save);
  part("dialog").addEventListener("close", () => {
    update();
    if (isFinished()) goToResults();
    else part(nTrialsDone() > 0 ? "resume" : "start").focus();
  });
  // Back can restore this page as it was left, though the reader has played since in a later copy.
  window.addEventListener("pageshow", (event) => {
    if (!event.persisted) return;
    recall();
    if (part("dialog").open) part("dialog").close(); // It would carry on with the old play.
    update();
  });

  recall();
  update();
})();
