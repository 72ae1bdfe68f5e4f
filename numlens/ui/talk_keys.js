// Arrow keys and a clicker press the page's Back and Next buttons. The page loads this on every run.
(() => {
  if (window.numlensKeys) return;
  window.numlensKeys = true;
  const CLICKER = { PageDown: 1, PageUp: -1 };
  const ARROWS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
  const TYPED_IN = "textarea, select, input:not([type=range], [type=checkbox], [type=radio]), [contenteditable=true]";
  const USES_ARROWS = "input, [role=slider], [role=radio], [role=radiogroup], [role=listbox], [role=dialog]";
  const OPENED = ":is([aria-haspopup], [role=combobox])[aria-expanded=true]";
  const PATIENCE = 3000;
  const place = () => document.querySelector(".nl-place")?.dataset;
  const button = (name) => document.querySelector(`.st-key-nl-${name} button:enabled`);
  const within = (step) => Math.min(Math.max(step, 1), Number(place().of));

  // Keys move the step that is wanted, and the page follows one click at a time, since the server would merge two.
  // A click that does not arrive is made again.
  let wanted = null;
  let left = null;
  let since = 0;
  const follow = () => {
    const at = place()?.at;
    if ((at && at !== left) || Date.now() - since > PATIENCE) {
      if (!at || within(wanted) === Number(at)) return void (wanted = left = null);
      const onward = button(within(wanted) > Number(at) ? "next" : "back");
      if (onward) [left, since] = [at, Date.now()];
      onward?.click();
    }
    setTimeout(follow, 25);
  };
  const move = (by) => {
    const following = wanted !== null;
    wanted = within((wanted ?? Number(place().at)) + by);
    if (!following) follow();
  };

  // A control keeps the arrows only for someone who reached it with Tab. After a click they turn the page again.
  let tabbing = false;
  window.addEventListener("pointerdown", () => (tabbing = false), true);

  const onKey = (event) => {
    if (event.key === "Tab") tabbing = true;
    if (!place() || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const opened = document.querySelector(OPENED);
    const field = event.target.closest?.(TYPED_IN);
    const closedPicker = field?.matches("[role=combobox][aria-expanded=false]");
    if (field && !closedPicker) {
      // Enter ends the typing, and hands the keys back to the clicker.
      if (event.key === "Enter" && field.closest(".st-key-nl-stage")) setTimeout(() => field.blur());
      return;
    }
    const controlHasArrows = tabbing && event.target.closest?.(USES_ARROWS);
    const by = CLICKER[event.key] ?? (controlHasArrows ? 0 : ARROWS[event.key]);
    if (by) {
      event.preventDefault();
      event.stopPropagation(); // a slider would take the clicker's keys too
      opened?.click(); // a popover would cover the next step
      if (!event.repeat) move(by);
    } else if (event.key === "Escape") {
      if (!opened) button("leave")?.click(); // otherwise this key closes the popover
    } else if (event.key.toLowerCase() === "f" && !field) {
      document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen();
    }
  };
  window.addEventListener("keydown", onKey, true);
})();
