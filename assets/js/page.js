// Messages are shown with invisible word joiners that keep HTML inert (demos/ui/markup.py). Copies leave them out.
(() => {
  const plain = (text) => text.replaceAll("\u2060", "");
  if (navigator.clipboard) {
    const writeText = navigator.clipboard.writeText.bind(navigator.clipboard);
    navigator.clipboard.writeText = (text) => writeText(plain(text));
  }
  document.addEventListener("copy", (event) => {
    const selected = String(document.getSelection());
    if (selected !== plain(selected)) {
      event.clipboardData.setData("text/plain", plain(selected));
      event.preventDefault();
    }
  });
})();
