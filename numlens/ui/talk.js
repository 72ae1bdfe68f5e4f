// The second click of a double click would land on the slide that has moved under the pointer.
if (!window.nlSingleClicks) {
  window.nlSingleClicks = true;
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest(".st-key-nl-slides button")) event.stopPropagation();
  }, true);

  // Inside a field these keys undo the typing, as they do anywhere.
  document.addEventListener("keydown", (event) => {
    if (!(event.ctrlKey || event.metaKey) || event.target.closest?.("input, textarea")) return;
    const step = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key.toLowerCase()];
    const button = step && document.querySelector(`.st-key-nl-${step} button:enabled`);
    if (!button) return;
    event.preventDefault();
    button.click();
  });
}

// Save is an ordinary button, so that its run also brings the sentence that was being typed. That run draws the download.
window.nlSave = (key) => {
  if (window.nlSaved === key) return;
  window.nlSaved = key;
  const press = () => {
    const button = document.querySelector(`.st-key-${key} button`);
    if (button) button.click();
    else if (window.nlSaved === key) setTimeout(press, 50);
  };
  press();
};
