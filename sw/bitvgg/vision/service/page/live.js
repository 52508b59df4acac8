// The live view. It asks for ever, and a clock of its own tells when the frame on show has grown old.

import { NO_ANSWER, ask, pause } from "./requests.js";
import { Result, count } from "./result.js";

// The server answers within 2 s even when it has no new frame.
const STALE_MS = 3500;
const GIVE_UP_MS = 15000;
const RETRY_MS = 1000;
const TICK_MS = 250;

const NO_CAMERA = "the camera is lost, and is being tried again";

const notice = document.getElementById("notice");
const view = new Result(document.getElementById("live"));
let answer = {};
let answeredAt = performance.now();
let frame = null;

export async function watchLive() {
  setInterval(render, TICK_MS);
  for (let after = ""; ; ) {
    render();
    answer = await ask(`live?after=${after}`, GIVE_UP_MS);
    answeredAt = performance.now();
    if (answer.image) {
      frame = { objects: answer.objects, madeAt: answeredAt - 1000 * answer.age };
      view.show(answer);
    } else if (answer.status === 404) {
      frame = null;
      view.clear();
    }
    if (answer.status === 200) {
      after = answer.frame ?? after;
    } else {
      // The next answer may come from a new server, whose frames count from 0.
      after = "";
      render();
      await pause(RETRY_MS);
    }
  }
}

function render() {
  const age = frame ? performance.now() - frame.madeAt : 0;
  const trouble = findTrouble(age);
  const isCutOff = trouble === NO_ANSWER || trouble === NO_CAMERA || answer.status >= 500;
  Object.assign(notice, { hidden: !isCutOff, textContent: isCutOff ? sentence(trouble) : "" });
  view.note(frame && trouble ? `This frame is ${Math.round(age / 1000)} s old.` : "");
  if (trouble && frame) view.say(`Stale: ${trouble}.`, true);
  else if (trouble) view.say(sentence(trouble), answer.status !== 401);
  else if (frame) view.say(count(frame.objects));
  else if (answer.status === 404) view.say("No camera: start the server with --source.");
  else view.say(answer.status ? "Waiting for the first frame…" : "Connecting…");
}

function sentence(text) {
  return `${text[0].toUpperCase()}${text.slice(1)}.`;
}

function findTrouble(age) {
  if (performance.now() - answeredAt > STALE_MS) return NO_ANSWER;
  if (answer.status === 404) return null;
  if (answer.status === 401) return "waiting for the token";
  if (answer.error) return answer.error;
  if (answer.connected === false) return NO_CAMERA;
  return age > STALE_MS ? "no new frame has come" : null;
}
