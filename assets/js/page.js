// What the page does around its tabs.
(() => {
  const OPEN_TAB = "quartet.tab";

  function pageTabs() {
    return [...(document.querySelector("[role=tablist]")?.querySelectorAll("[role=tab]") ?? [])];
  }

  /** The open tab outlives a reload, which Gradio makes by itself after any break in the connection. */
  function keepOpenTab() {
    const wanted = sessionStorage.getItem(OPEN_TAB);
    const waiting = new MutationObserver(() => {
      if (!pageTabs().length) return;
      waiting.disconnect();
      pageTabs()
        .find((tab) => tab.dataset.tabId === wanted)
        ?.click();
    });
    if (wanted) waiting.observe(document.body, { childList: true, subtree: true });
    window.addEventListener("pagehide", () => {
      const open = pageTabs().find((tab) => tab.ariaSelected === "true");
      if (open) sessionStorage.setItem(OPEN_TAB, open.dataset.tabId);
    });
  }

  /** A restart of the server ends every login, and Gradio ignores the refusals. A reload brings the login form. */
  function returnToLogin() {
    const isRefused = ({ name, responseStatus }) => responseStatus === 401 && /\/(queue\/join|upload)\?/.test(name);
    const observer = new PerformanceObserver((list) => list.getEntries().some(isRefused) && location.reload());
    observer.observe({ type: "resource" });
  }

  returnToLogin();
  try {
    keepOpenTab();
  } catch {
    // The browser's storage is blocked.
  }
})();
