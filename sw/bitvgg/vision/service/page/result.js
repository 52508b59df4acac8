// One picture's place on the page: a line of status, and what was found.

export class Result {
  constructor(parent) {
    this.element = document.getElementById("result").content.firstElementChild.cloneNode(true);
    parent.append(this.element);
  }

  say(message, failed = false) {
    const status = this.part(".status");
    // A screen reader reads out every assignment.
    if (status.textContent !== message) status.textContent = message;
    this.element.classList.toggle("failed", failed);
  }

  note(text) {
    Object.assign(this.part(".age"), { textContent: text, hidden: !text });
  }

  show({ objects, image, milliseconds }) {
    this.part("img").src = image;
    const items = objects.map(({ label, confidence }) =>
      Object.assign(document.createElement("li"), { textContent: `${label} (${Math.round(100 * confidence)}%)` }),
    );
    this.part("ul").replaceChildren(...items);
    this.part(".times").textContent = Object.entries(milliseconds)
      .map(([stage, time]) => `${stage} ${time.toFixed(1)} ms`)
      .join(" · ");
    this.part(".findings").hidden = false;
  }

  clear() {
    this.part(".findings").hidden = true;
  }

  async scrollIntoView() {
    if (!this.part(".findings").hidden) await this.part("img").decode();
    this.element.scrollIntoView({ block: "nearest" });
  }

  part(selector) {
    return this.element.querySelector(selector);
  }
}

export function count(objects) {
  return objects.length === 1 ? "1 object" : `${objects.length || "No"} objects`;
}
