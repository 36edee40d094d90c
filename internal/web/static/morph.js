// @ts-check
// Changes a page in place to match a newer copy. What a person has done stays: the focus,
// the selection, typed text, scroll positions, and which folds are open.

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
export function morph(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.isEqualNode(fresh)) return;
  copyAttributes(shown, fresh);
  morphChildren(shown, fresh);
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function copyAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-busy" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

/**
 * Old children are removed first, so that none which stays has to move: a move would take its focus.
 * @param {Element} shown
 * @param {Element} fresh
 */
function morphChildren(shown, fresh) {
  const unused = Map.groupBy([...shown.childNodes].filter((node) => !isOurs(node)), keyOf);
  const pairs = [...fresh.childNodes].map((node) => ({ node, old: unused.get(keyOf(node))?.shift() }));
  for (const node of [...unused.values()].flat()) node.remove();
  let place = shown.firstChild;
  for (const { node, old } of pairs) {
    if (old instanceof Element && old.contains(document.activeElement)) place = old;
    if (old === place) place = place.nextSibling;
    else shown.insertBefore(old ?? node, place);
    if (old) morph(old, node);
  }
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? `${node.tagName}#${node.getAttribute("id") ?? ""}` : node.nodeName;
}

/**
 * A form's refusal is put there by the script, so no newer copy has it.
 * @param {Node} node
 */
function isOurs(node) {
  return node instanceof Element && node.classList.contains("refused");
}
