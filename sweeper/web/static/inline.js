// What every page does better with a script. Each page also works without it.
function showLocalTimes(root) {
  const brief = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  const full = { ...brief, weekday: "short", year: "numeric", timeZoneName: "short" };
  const language = navigator.language.startsWith(document.documentElement.lang) ? navigator.language : document.documentElement.lang;
  const [inTable, inText] = [brief, full].map((style) => new Intl.DateTimeFormat(language, style));
  for (const time of root.querySelectorAll("time[data-local]")) {
    time.title = inText.format(new Date(time.dateTime));
    time.textContent = time.closest("td") ? inTable.format(new Date(time.dateTime)) : time.title;
  }
}
showLocalTimes(document);

for (const button of document.querySelectorAll("[data-ticks]")) {
  const { ticks: group, other: none } = button.dataset;
  const all = button.textContent;
  const boxes = [...document.querySelectorAll(`[type=checkbox][value="${group}"]`)];
  const count = () => boxes.filter((box) => box.checked).length;
  const show = () => {
    button.textContent = count() === boxes.length ? none : all;
    for (const label of document.querySelectorAll(`[data-count="${group}"]`)) label.textContent = `\u00a0×\u00a0${count()}`;
  };
  button.addEventListener("click", (event) => {
    event.preventDefault();
    const isWanted = count() < boxes.length;
    for (const box of boxes) box.checked = isWanted;
    show();
  });
  for (const box of boxes) box.addEventListener("change", show);
  addEventListener("pageshow", show);
}
