// Shortens long names so that what tells them apart stays.

const LABEL_HEAD = 36;
const LABEL_PIECE = 28;

/** Where some texts first differ, or the start of that word if it is near. @param {string[]} texts */
function firstDifference([first, ...others]) {
  let at = 0;
  while (at < first.length && others.every((other) => other[at] === first[at])) {
    at++;
  }
  return at - (first.slice(0, at).match(/[a-z\d]{0,12}$/i)?.[0].length ?? 0);
}

/** By text, a piece of it from `from` on, and then more pieces until no other text has the same ones.
 * @type {(texts: string[], from: number, length: number) => [string, string][]} */
function telltalePieces(texts, from, length) {
  const end = from + length;
  return [...Map.groupBy(texts, (text) => text.slice(from, end))].flatMap(([piece, alike]) => {
    if (alike.length === 1) {
      return [[alike[0], alike[0].length > end ? `${piece}…` : piece]];
    }
    const next = Math.max(firstDifference(alike), end);
    const head = next > end ? `${piece}…` : piece;
    return telltalePieces(alike, next, LABEL_PIECE).map(([text, rest]) => [text, head + rest]);
  });
}

/** A short label for each text. They differ wherever the texts do. @param {string[]} texts */
function distinctLabels(texts) {
  const labels = new Map(telltalePieces([...new Set(texts)], 0, LABEL_HEAD));
  return texts.map((text) => String(labels.get(text)).toWellFormed());
}
