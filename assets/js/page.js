// What the page does around its tabs. It stands in the page's head, so it imports nothing.

const OPEN_TAB = "quartet.tab";

function pageTabs() {
  const tabs = document.querySelector("[role=tablist]")?.querySelectorAll("button") ?? [];
  return [...tabs].filter((tab) => tab.role === "tab");
}

/** Call `action` once Gradio has drawn the element. @param {string} selector @param {(element: Element) => void} action */
function whenDrawn(selector, action) {
  const look = () => {
    const element = document.querySelector(selector);
    if (!element) return;
    observer.disconnect();
    action(element);
  };
  const observer = new MutationObserver(look);
  observer.observe(document.body, { childList: true, subtree: true });
  look();
}

/** The open tab outlives a reload, which Gradio makes by itself after a break in the connection. */
function keepOpenTab() {
  const wanted = sessionStorage.getItem(OPEN_TAB);
  if (wanted)
    whenDrawn("[role=tablist] [role=tab]", () =>
      pageTabs()
        .find((tab) => tab.dataset.tabId === wanted)
        ?.click(),
    );
  window.addEventListener("pagehide", () => {
    const open = pageTabs().find((tab) => tab.ariaSelected === "true")?.dataset.tabId;
    if (open) sessionStorage.setItem(OPEN_TAB, open);
  });
}

/** A login ends when the visitor signs out on any open page, and when the server restarts. A reload brings the form. */
function lockWhenSignedOut() {
  const check = async () => {
    const response = await fetch("gradio_api/login_check").catch(() => null);
    if (response?.status !== 401) return;
    document.body.replaceChildren(); // the visitor can refuse the reload of a page that is recording
    location.reload();
  };
  const signOuts = new BroadcastChannel("quartet.sign-out");
  signOuts.onmessage = check;
  document.addEventListener("visibilitychange", () => document.hidden || check());
  document.addEventListener("click", async (event) => {
    if (!(event.target instanceof HTMLAnchorElement && event.target.matches(".masthead .sign-out"))) return;
    event.preventDefault();
    const { href } = event.target;
    // If the server is away, the browser's own error page says so.
    await fetch(href, { redirect: "manual" }).catch(() => location.assign(href));
    signOuts.postMessage(null);
    check();
  });
  // Gradio's components ignore a refusal.
  const isRefused = (/** @type {PerformanceEntry} */ entry) =>
    "responseStatus" in entry &&
    entry.responseStatus === 401 &&
    /\/gradio_api\/(queue\/join|run|upload)/.test(entry.name);
  new PerformanceObserver((list) => list.getEntries().some(isRefused) && check()).observe({ type: "resource" });
}

/** The style sheets keep the message box in view with these two heights. */
function measureRoom() {
  const set = (/** @type {string} */ name, /** @type {number} */ pixels) =>
    document.documentElement.style.setProperty(name, `${pixels}px`);
  whenDrawn(".masthead", (masthead) => {
    const block = masthead.closest("#masthead") ?? masthead;
    new ResizeObserver(() => set("--masthead-height", block.clientHeight)).observe(block);
  });
  // A Space sizes its frame to fit the page, so `svh` would grow with the page. Its iframe-resizer knows the window.
  const askFrame = () =>
    Reflect.get(window, "parentIFrame")?.getPageInfo(
      (/** @type {{ clientHeight: number, offsetTop: number }} */ { clientHeight, offsetTop }) =>
        set("--window-height", clientHeight - Math.min(offsetTop, clientHeight / 4)),
    );
  window.addEventListener("gradio:iframe-resizer-ready", askFrame);
  askFrame();
}

whenDrawn(".masthead", (masthead) => masthead.querySelector(".sign-out") && lockWhenSignedOut());
measureRoom();
try {
  keepOpenTab();
} catch {
  // The browser's storage is blocked.
}
