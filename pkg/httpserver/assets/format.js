// Numbers and messages, as people read them.

export const NONE = "–";

const digits = (value, maximumSignificantDigits) => value.toLocaleString("en", { maximumSignificantDigits });

export const count = (n) => Math.round(n).toLocaleString("en");
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const moment = (time) => `${new Date(time).toLocaleDateString("en-GB", { day: "numeric", month: "short" })} ${clock(time)}`;

export function percent(share) {
  if (!Number.isFinite(share)) return NONE;
  return share > 0 && share < 1e-6 ? "<0.0001%" : `${digits(100 * share, share < 0.1 ? 2 : 3)}%`;
}

export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${digits(ms / 1000, 3)} s`;
  return ms < 7_200_000 ? `${digits(ms / 60_000, 2)} min` : `${digits(ms / 3_600_000, 2)} h`;
}

export function bytes(n) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(n, 1)) / 3));
  return `${digits(n / 1000 ** power, 3)} ${units[power]}`;
}

// capital leaves alone a first word that is a name, such as wal_level.
export const capital = (text) => (/^\w*_/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));
export const sentence = (text) => capital(text) + (text.endsWith(".") ? "" : ".");
