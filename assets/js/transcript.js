// Clicking a segment plays it. Gradio runs this with `element` in scope.
let stopAt = Infinity;

function follow({ target: player }) {
  if (player.currentTime >= stopAt) {
    stopAt = Infinity;
    player.pause();
  }
}

element.addEventListener("click", ({ target }) => {
  const segment = target.closest(".segment");
  const player = document.querySelector("#player audio");
  if (!segment || !player) return;
  player.ontimeupdate = follow;
  player.currentTime = Math.max(0, segment.dataset.start - 0.1);
  stopAt = Number(segment.dataset.end) + 0.1;
  player.play().catch(() => {}); // the browser may not know a format that the server reads
});

// Live captions keep their newest line in view.
new MutationObserver(() => element.querySelector(".tentative")?.scrollIntoView({ block: "nearest" }))
  .observe(element, { childList: true, subtree: true, characterData: true });
