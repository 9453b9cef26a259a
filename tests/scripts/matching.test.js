import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { covered } from "../../assets/js/conversation/matching.js";

const indices = (...values) => covered(...values).map(({ index }) => index);

test("a quote is found across broken words, raised digits and a table's bars", () => {
  assert.deepEqual(indices(["The", "agree-", "ment", "has", "106", "pages"], "agreement has 10⁶"), [1, 2, 3, 4]);
  assert.deepEqual(covered(["Milch 0,89 A"], "Milch | | 0,89"), [{ index: 0, from: 0, to: 8 / 9 }]);
});

test("the cells of a row are found where their lines are interleaved", () => {
  const page = ["Item", "Maker", "Price", "Green", "Hill", "2.60", "Tea", "Farm", "Black", "Tea", "Vale", "2.60"];
  assert.deepEqual(indices(page, "Green Tea | Hill Farm | 2.60", "Item | Maker | Price\n"), [3, 4, 5, 6, 7]);
});

test("nothing is marked for a quote that is mostly missing", () => {
  assert.deepEqual(indices(["The", "ferry", "leaves"], "The rent is 950 euros"), []);
  assert.deepEqual(indices(["The", "ferry"], ""), []);
});

test("any run of words is found at its own place, however often it is repeated", () => {
  const words = fc.array(fc.constantFrom("rent", "is", "950", "é", "家賃", "𝒙"), { minLength: 1 });
  const property = fc.property(words, words, words, (before, quote, after) => {
    const expected = quote.map((_, index) => before.length + index);
    assert.deepEqual(indices([...before, ...quote, ...after], quote.join(" "), before.join(" ")), expected);
  });
  fc.assert(property, { seed: 1 });
});
