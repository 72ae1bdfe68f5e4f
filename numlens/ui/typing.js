// Typed text reaches the server only when its field is left. This keeps it through a click on a link and a reload.
(() => {
  if (window.numlensTyping) return;
  window.numlensTyping = true;
  const FIELD = "input[type=text]:not([role=combobox]), textarea";
  const ENTER_APPLIES = "[class*=-template] textarea";
  const STORED = "numlens-draft";
  const isRunning = () => !document.querySelector("[data-test-script-state=notRunning]");
  const keyOf = (field) => field.closest("[class*=st-key-]")?.className.match(/st-key-\S+/)[0];

  // Gives the condition's first true value, or nothing once the time is up.
  const until = async (condition, milliseconds) => {
    const end = Date.now() + milliseconds;
    while (!condition() && end > Date.now()) await new Promise((resume) => setTimeout(resume, 20));
    return condition();
  };

  // The text that the server has not answered yet.
  let draft = null;

  const forgetOnceAnswered = async () => {
    const sent = draft;
    const isInLink = () => location.href !== sent.address;
    await until(() => isInLink() || isRunning(), 1000);
    await until(() => isInLink() || !isRunning(), 5000);
    if (draft === sent) draft = null;
  };

  const onInput = ({ target }) => {
    if (target.matches(FIELD)) draft = { key: keyOf(target), text: target.value, address: location.href };
  };

  const onLeave = ({ target }) => {
    if (draft && target.matches(FIELD)) forgetOnceAnswered();
  };

  const onKey = (event) => {
    if (event.key !== "Enter" || event.isComposing || !draft) return;
    if (event.target.matches(ENTER_APPLIES) && !event.shiftKey) {
      event.preventDefault();
      event.target.blur();
    } else if (event.target.matches("input") || event.ctrlKey || event.metaKey) {
      forgetOnceAnswered();
    }
  };

  // A link to another page carries the choices as they were drawn, so the click waits until it is drawn again.
  const onClick = async (event) => {
    const link = event.target.closest("a[href]");
    if (!link || !draft || !event.isTrusted || event.ctrlKey || event.metaKey || link.target) return;
    event.preventDefault();
    event.stopPropagation();
    document.activeElement.blur();
    const redrawn = () =>
      [...document.querySelectorAll("a[href]")].find(
        (other) => other.textContent === link.textContent && !other.closest("[data-stale=true]"),
      );
    await until(() => !draft, 6000);
    await new Promise((resume) => setTimeout(resume, 50));
    ((await until(redrawn, 3000)) ?? link).click();
  };

  const keepForReload = () => {
    if (draft?.key) sessionStorage.setItem(STORED, JSON.stringify(draft));
  };

  const restoreAfterReload = async () => {
    const kept = JSON.parse(sessionStorage.getItem(STORED));
    sessionStorage.removeItem(STORED);
    if (kept?.address !== location.href) return;
    const field = await until(() => document.getElementsByClassName(kept.key)[0]?.querySelector(FIELD), 30000);
    await until(() => !isRunning(), 10000);
    if (!field || draft) return;
    field.focus();
    field.select();
    document.execCommand("insertText", false, kept.text); // as if typed, so that the field's own code sees it
    setTimeout(() => field.blur(), 50);
  };

  window.addEventListener("input", onInput, true);
  window.addEventListener("focusout", onLeave, true);
  window.addEventListener("keydown", onKey, true);
  window.addEventListener("click", onClick, true);
  window.addEventListener("pagehide", keepForReload);
  restoreAfterReload();
})();
