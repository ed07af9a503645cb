// How a rebuild that this page asked for stands.

// As wire.RebuildTries.
const TRIES = 3;

// follow returns its words, and whether there will be no more. A scan that fails is
// tried again as a later generation.
export function follow(ticket, { worker, nodes }) {
  if (worker.id !== ticket.worker || worker.instance !== ticket.instance) return { over: true, text: "The worker changed before the rebuild ended. Ask again." };
  const built = worker.snapshot?.header.generation;
  if (built >= ticket.generation) {
    const over = nodes.every((node) => node.checker === "postgres" || node.generation >= built);
    return { over, built: true, text: over ? `Every node has swapped to generation ${built}.` : `Generation ${built} is built, and nodes are swapping to it.` };
  }
  const failed = (worker.rebuilds ?? []).filter((rebuild) => rebuild.error && rebuild.generation >= ticket.generation);
  if (failed.length >= TRIES) return { over: true, text: `The rebuild failed ${failed.length} times, and was given up.` };
  return { over: false, text: failed.length > 0 ? `Generation ${failed.at(-1).generation} failed. The worker will try again.` : `Generation ${ticket.generation} is requested.` };
}
