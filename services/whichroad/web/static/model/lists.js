// Sums, searches and sorting.

/** @template T @param {T[]} items @param {(item: T) => number} amount */
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);

/** How many of the first items pass a test that holds only for those. @template T @param {ArrayLike<T>} items @param {(item: T) => boolean} test */
export function countWhile(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Puts van-9 before van-10. */
export const byText = new Intl.Collator("en", { numeric: true }).compare;

/** Letters whose mark Unicode does not take apart from them. @type {Record<string, string>} */
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i" };

/** @param {string} text */
const plain = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/[ßæœøłđı]/g, (letter) => PLAIN[letter]);

/** The items whose text holds every word of `query`, whatever its case and accents. @template T @param {T[]} items @param {string} query @param {(item: T) => unknown[]} textsOf */
export function search(items, query, textsOf) {
  const words = plain(query).split(/\s+/).filter(Boolean);
  if (!words.length) return items;
  return items.filter((item) => {
    const text = plain(textsOf(item).filter(Boolean).join(" "));
    return words.every((word) => text.includes(word));
  });
}
