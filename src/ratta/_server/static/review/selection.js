// The images that are selected in Browse.
import { store } from "../shared/ui.js";

const NOTHING = new Map();
const EMPTY = { chosen: NOTHING, before: NOTHING };

/** It outlives a change of view and a new order, but not a change of `filter`. */
const kept = store(EMPTY);

/** `chosen` has, by id, each image as it was when it was selected. */
export function useSelection(listing) {
  const filter = JSON.stringify(listing.filter);
  const current = () => (kept.get().filter === filter ? kept.get() : EMPTY);
  kept.use();
  const set = (next) => kept.set(Object.assign(next, { filter, listing }));
  const withRange = async (from, to, before) => {
    const asked = { ...current(), anchor: from, before, isBusy: true, error: null };
    set(asked);
    const outcome = await listing.range(Math.min(from, to), Math.max(from, to) + 1).then(
      (images) => ({ chosen: new Map([...before, ...images.map((each) => [each.id, each])]) }),
      (error) => ({ error }),
    );
    if (kept.get() === asked) set({ ...asked, isBusy: false, ...outcome });
  };
  const pick = (position, extend, cursor) => {
    const { chosen, before, anchor, listing: anchoredIn } = current();
    if (extend) return anchoredIn === listing ? withRange(anchor ?? cursor, position, before) : withRange(cursor, position, chosen);
    const tile = listing.tileAt(position);
    if (!tile?.guess) return undefined;
    const next = new Map(chosen);
    if (!next.delete(tile.id)) next.set(tile.id, tile);
    return set({ chosen: next, before: next, anchor: position });
  };
  // The label that counts as seen is the one on the tile, which may have changed since it was selected.
  const images = () => {
    const shown = new Map(listing.tiles().map((tile) => [tile.id, tile]));
    const newest = (image) => (shown.get(image.id)?.askedAt > image.askedAt ? shown.get(image.id) : image);
    return [...current().chosen.values()].map(newest).filter((image) => image.guess !== null);
  };
  return {
    ...current(),
    pick,
    images,
    all: () => listing.facts?.total && withRange(0, listing.facts.total - 1, NOTHING),
    clear: () => set({ ...EMPTY }),
  };
}
