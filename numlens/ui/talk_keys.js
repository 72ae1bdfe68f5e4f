// Arrow keys and a clicker press the page's Back and Next buttons. The page loads this on every run.
(() => {
  if (window.numlensKeys) return;
  window.numlensKeys = true;
  const CLICKER = { PageDown: 1, PageUp: -1 };
  const ARROWS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
  const TYPED_IN = "textarea, select, input:not([type=range], [type=checkbox], [type=radio]), [contenteditable=true]";
  const USES_ARROWS = "input, [role=slider], [role=radio], [role=radiogroup], [role=listbox], [role=dialog]";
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

  const onKey = (event) => {
    if (!place() || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const field = event.target.closest?.(TYPED_IN);
    if (field) {
      // Enter ends the typing, and hands the keys back to the clicker.
      if (event.key === "Enter" && field.closest(".st-key-nl-stage")) setTimeout(() => field.blur());
      return;
    }
    const by = CLICKER[event.key] ?? (event.target.closest?.(USES_ARROWS) ? 0 : ARROWS[event.key]);
    if (by) {
      event.preventDefault();
      event.stopPropagation(); // a slider would take the clicker's keys too
      if (!event.repeat) move(by);
    } else if (event.key === "Escape") {
      button("leave")?.click();
    } else if (event.key === "f") {
      document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen();
    }
  };
  window.addEventListener("keydown", onKey, true);
})();
