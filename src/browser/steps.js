// The part of each step that runs in the page. A function throws while its step cannot yet be taken.

/**
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function visible(selector) {
  const matches = /** @type {HTMLElement[]} */ (Array.from(document.querySelectorAll(selector)));
  const shown = matches.filter((element) => element.checkVisibility({ visibilityProperty: true }));
  if (shown.length === 0) throw new Error(matches.length === 0 ? "nothing matches it" : "it is hidden");
  return shown;
}

/**
 * @param {string} text
 * @returns {string}
 */
function squeezed(text) {
  return text.replace(/\s+/g, " ").trim();
}

const steps = {
  /** @returns {void} */
  loaded() {
    if (document.readyState !== "complete") throw new Error("the page does not finish loading");
  },

  /** @param {string} selector */
  focus(selector) {
    const [field] = visible(selector);
    field.focus();
    if (document.activeElement !== field || !field.matches(":read-write")) throw new Error("it takes no text");
    document.execCommand("selectAll");
  },

  /** @param {string} selector */
  aim(selector) {
    steps.loaded();
    const [target] = visible(selector);
    if (target.matches(":disabled")) throw new Error("it is disabled");
    target.scrollIntoView({ block: "center", behavior: "instant" });
    const box = target.getBoundingClientRect();
    const point = { x: box.x + box.width / 2, y: box.y + box.height / 2 };
    if (!target.contains(document.elementFromPoint(point.x, point.y))) throw new Error("something covers it");
    return point;
  },

  /**
   * @param {string} selector
   * @param {string} text
   */
  expect(selector, text) {
    const texts = visible(selector).map((element) => squeezed(element.innerText));
    if (!texts.some((shown) => shown.includes(squeezed(text)))) throw new Error(`it shows "${texts.join(" ")}"`);
  },

  /** @param {string[]} credentials */
  hide(credentials) {
    const hidden = (/** @type {string} */ text) => credentials.reduce((rest, it) => rest.replaceAll(it, "•••"), text);
    for (const field of [...document.querySelectorAll("input"), ...document.querySelectorAll("textarea")]) {
      if (hidden(field.value) !== field.value) field.value = hidden(field.value);
    }
    const walker = document.createTreeWalker(document, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) walker.currentNode.nodeValue = hidden(walker.currentNode.nodeValue ?? "");
  },
};
