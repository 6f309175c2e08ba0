// Keeping a page up to date.

/** Calls of the result never overlap. Those that come during a run, or its `pause`, share the next one. */
export function serial(run, pause = 0) {
  let free = Promise.resolve();
  let next = null;
  return () => {
    if (next) return next;
    next = free.then(() => {
      next = null;
      return run();
    });
    free = next.catch(() => {}).then(() => pause && new Promise((resolve) => setTimeout(resolve, pause)));
    return next;
  };
}

/**
 * Run `watch(signal)` whenever the tab is in view. A browser has only six connections to a host, which the
 * streams of tabs in the background would use up.
 */
export function whileVisible(watch, { signal } = {}) {
  let watching;
  const decide = () => {
    watching?.abort();
    watching = new AbortController();
    if (!document.hidden) watch(watching.signal);
  };
  document.addEventListener("visibilitychange", decide, { signal });
  signal?.addEventListener("abort", () => watching.abort());
  decide();
}

/** Redraw part of a page, and give the focus back to the control with the same `data-focus`. */
export function keepingFocus(element, redraw) {
  const name = element.contains(document.activeElement) && document.activeElement.dataset.focus;
  redraw();
  if (name) element.querySelector(`[data-focus="${CSS.escape(name)}"]`)?.focus({ preventScroll: true });
}

/** Gives a function that draws with `draw(value)` only when the value has changed, so selections and clicks survive. */
export function whenChanged(element, draw) {
  let last;
  return (value) => {
    if (last !== (last = JSON.stringify(value))) keepingFocus(element, () => draw(value));
  };
}
