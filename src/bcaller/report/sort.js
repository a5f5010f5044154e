document.addEventListener("click", (event) => {
  const head = event.target.closest("th");
  if (!head) return;
  const sign = head.ariaSort === "ascending" ? -1 : 1;
  for (const other of head.parentNode.cells) other.ariaSort = null;
  head.ariaSort = sign > 0 ? "ascending" : "descending";
  const order = new Intl.Collator(undefined, { numeric: true });
  const compare = (one, other) =>
    !one.textContent - !other.textContent ||
    sign * (one.dataset.value
      ? one.dataset.value - other.dataset.value
      : order.compare(one.textContent, other.textContent));
  const body = head.closest("table").tBodies[0];
  const at = head.cellIndex;
  body.append(...[...body.rows].sort((one, other) => compare(one.cells[at], other.cells[at])));
});
