// Clicks on the lab's findings. Gradio runs this with `element` and `trigger` in scope.
element.addEventListener("click", ({ target }) => {
  const { set, steer } = target.closest("[data-set], [data-steer]")?.dataset ?? {};
  if (set) trigger("select", { action: set });
  if (steer) document.dispatchEvent(new CustomEvent("quartet:steer", { detail: JSON.parse(steer) }));
});

// The last position is the one that answers, so a wide map starts there.
new MutationObserver(() => {
  for (const map of element.querySelectorAll(".heat")) map.scrollLeft = map.scrollWidth;
}).observe(element, { childList: true, subtree: true });
