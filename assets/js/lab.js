// Clicks on the lab's findings.

/** @param {import("./kit/client.js").Block<null>} block */
export function start({ element, trigger }) {
  element.addEventListener("click", ({ target }) => {
    const clicked = target instanceof Element ? target.closest("[data-set], [data-steer]") : null;
    const action = clicked?.getAttribute("data-set");
    const steer = clicked?.getAttribute("data-steer");
    if (action) trigger("select", { action });
    if (steer) document.dispatchEvent(new CustomEvent("quartet:steer", { detail: JSON.parse(steer) }));
  });

  // The last position is the one that answers, so a wide map starts there.
  new MutationObserver(() => {
    for (const map of element.querySelectorAll(".heat")) map.scrollLeft = map.scrollWidth;
  }).observe(element, { childList: true, subtree: true });
}
