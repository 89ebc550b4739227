// Swaps in the parts of the page that change, so that a half-typed filter survives a refresh.
const PAUSE_MS = 3000;

async function refresh() {
  const started = performance.now();
  if (!document.hidden) {
    let answered = false;
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of fresh.querySelectorAll("[data-live]")) {
        answered = true;
        const old = document.getElementById(part.id);
        if (old && !getSelection().toString()) old.replaceWith(part);
      }
    } catch {
      // The banner below says so.
    }
    document.getElementById("offline").hidden = answered;
  }
  setTimeout(refresh, Math.min(30000, Math.max(PAUSE_MS, 50 * (performance.now() - started))));
}

setTimeout(refresh, PAUSE_MS);
