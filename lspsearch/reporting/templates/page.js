const tip = document.getElementById("tip");
const words = new Intl.Collator("en", { numeric: true });

// A group of points lists its rows' keys in its id, in the points' order.
function rowOf(point) {
  const group = point.closest('[id^="rows-"]');
  if (!group || point.tagName !== "use") return null;
  const key = group.id.split(".")[1 + [...group.querySelectorAll("use")].indexOf(point)];
  return document.querySelector(`tr[data-key="${key}"]`);
}

function describe(row) {
  const headings = row.closest("table").tHead.rows[0].cells;
  const filled = [...row.cells].filter((cell) => cell.textContent);
  return filled.map((cell) => `${headings[cell.cellIndex].textContent}: ${cell.textContent}`).join("\n");
}

function sort(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = heading.closest("table").tBodies[0];
  const numeric = heading.classList.contains("number");
  const entries = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, value: numeric ? cell.dataset.value : cell.textContent };
  });
  const order = numeric ? (a, b) => a - b : words.compare;
  entries.sort((a, b) => !a.value - !b.value || (a.value ? sign * order(a.value, b.value) : 0));
  body.replaceChildren(...entries.map((entry) => entry.row));
}

document.addEventListener("pointerover", (event) => {
  const row = rowOf(event.target);
  tip.hidden = !row;
  if (!row) return;
  tip.textContent = describe(row);
  tip.style.left = "0";
  const room = document.documentElement;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, room.clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 14, room.clientHeight - tip.offsetHeight - 4))}px`;
});

document.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  if (heading) sort(heading);
  const row = rowOf(event.target);
  if (!row) return;
  document.querySelector("tr.chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
  row.scrollIntoView({ block: "center" });
});
