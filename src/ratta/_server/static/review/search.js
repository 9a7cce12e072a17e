// Finding a class by its name, however the user's keyboard spells it.

/** Letters that Unicode does not take apart into a plain one and an accent. */
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ħ: "h", ı: "i", ς: "σ" };
const APOSTROPHES = /['‘’ʻʼ`´]/gu;

const literal = (text) => text.normalize("NFC").trim().toLowerCase();

/** The words of a text, blind to case, accents and punctuation. */
function wordsOf(text) {
  const bare = text.replace(APOSTROPHES, "").normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return bare.replace(/./gu, (letter) => PLAIN[letter] ?? letter).match(/[\p{L}\p{N}]+/gu) ?? [];
}

export const isNamed = (each, text) => literal(each.name) === literal(text);

/** Those of `classes` that match, the closest first. Equally close ones keep their order. */
export function matching(classes, text) {
  const wanted = wordsOf(text);
  const tests = [
    (name) => literal(name) === literal(text),
    ...(wanted.length ? [
      (_, words) => words.join("") === wanted.join(""),
      (_, words) => wanted.every((word) => words.includes(word)),
      (_, words) => words.join(" ").startsWith(wanted.join(" ")),
      (_, words) => wanted.every((word) => words.some((each) => each.startsWith(word))),
      (_, words) => wanted.every((word) => words.join("").includes(word)),
    ] : []),
    (name) => literal(name).includes(literal(text)),
  ];
  const rankOf = ({ name }) => {
    const words = wordsOf(name);
    return tests.findIndex((passes) => passes(name, words));
  };
  const ranked = classes.map((each) => ({ each, rank: rankOf(each) })).filter(({ rank }) => rank >= 0);
  return ranked.sort((a, b) => a.rank - b.rank).map(({ each }) => each);
}
