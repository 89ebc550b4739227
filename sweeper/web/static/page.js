// Brings the parts that are marked `data-live` up to date in place, so that focus, selection and scrolling survive.
const PAUSE_MS = 3000;
const PATIENCE_MS = 15000;

const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || node.getAttribute?.("value") || ""}`;

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    const { anchorNode, focusNode, isCollapsed } = getSelection();
    const isSelected = !isCollapsed && (old === anchorNode || old === focusNode);
    if (old.nodeValue !== fresh.nodeValue && !isSelected) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const unused = new Map();
  for (const child of old.childNodes) unused.set(keyOf(child), [...(unused.get(keyOf(child)) ?? []), child]);
  const pairs = [...fresh.childNodes].map((child) => [unused.get(keyOf(child))?.shift(), child]);
  for (const child of [...unused.values()].flat()) child.remove();
  // A node that is moved loses the focus and the selection, so text is moved around the elements.
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    while (kept?.nodeType === Node.ELEMENT_NODE && next?.nodeType === Node.TEXT_NODE) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (kept) update(kept, child);
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

async function refresh() {
  const started = performance.now();
  if (!document.hidden) {
    let parts = [];
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      showLocalTimes(fresh);
      parts = fresh.querySelectorAll("[data-live]");
    } catch {
      // The banner below says so.
    }
    const focused = document.activeElement;
    for (const part of parts) if (document.getElementById(part.id)) update(document.getElementById(part.id), part);
    if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
    document.getElementById("offline").hidden = parts.length > 0;
    if (!parts.length || document.querySelector("#banners [role=alert]")) return setTimeout(refresh, PAUSE_MS);
  }
  setTimeout(refresh, Math.min(30000, Math.max(PAUSE_MS, 50 * (performance.now() - started))));
}

setTimeout(refresh, PAUSE_MS);
// After Back, a browser may show the controls as they were left, beside the list that they have not filtered.
addEventListener("pageshow", (event) => event.persisted && document.querySelector(".filters")?.reset());
