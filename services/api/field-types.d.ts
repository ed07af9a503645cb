// The types of vacancy-field.js. They are apart from it, since every visitor downloads that file as it is.

/** An answer of the API. */
interface Result {
  available: boolean;
  status: string;
  reason: string;
  normalized?: string;
  detail?: string;
  resembles?: string;
}

/** A refusal or, with a status of 0, no answer. seconds is the wait for the next try, or 0 if there will be none. */
type Problem = { status: number; detail?: string; seconds: number };

/** What a change of state has to tell. */
type News = { result?: Result; problem?: Problem; elapsed?: number };

/** All that the field shows, and the text that it is about. */
interface View {
  value: string;
  state: string;
  text: string;
  /** The text is not available, so the form is held back. */
  blocks?: boolean;
  /** The suggestions, or a note in their place. */
  offers?: (HTMLElement | string)[];
  /** A submission has waited long enough for this check. */
  waited?: boolean;
}

type Create = <Tag extends keyof HTMLElementTagNameMap>(tag: Tag, properties: object) => HTMLElementTagNameMap[Tag];

/** Sets an attribute only if it differs. null removes it. */
type SetAttribute = (target: Element, name: string, value: string | null) => void;

/** Waits, or ends early if signal aborts. */
type Pause = (ms: number, signal: AbortSignal) => Promise<unknown>;

type Offer = (key: string, words?: Problem, buttons?: HTMLElement[]) => void;

type Answer = Promise<{ reply: Result & { suggestions: string[] }; elapsed: number } | undefined>;
