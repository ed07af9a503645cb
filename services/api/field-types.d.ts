// The types of vacancy-field.js.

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
  /** The message is said, if the page has given one. Otherwise it is the first of keys that has a text, and then suffix's, with words filled in. */
  said?: string;
  keys: string[];
  suffix?: string | false;
  words?: Record<string, unknown>;
  /** The text is not available, so the form is held back. */
  blocks?: boolean;
  /** An element for the note, and then the suggestions. They show only while open. */
  offers?: HTMLElement[];
  note?: { key: string; words: Record<string, unknown> };
  open?: boolean;
  /** A submission has "begun" to wait for this check, or its wait is "over". */
  wait?: string;
}

type Create = <Tag extends keyof HTMLElementTagNameMap>(tag: Tag, properties: object) => HTMLElementTagNameMap[Tag];

/** Sets an attribute only if it differs. null removes it. */
type SetAttribute = (target: Element, name: string, value: string | null) => void;

/** Waits, or ends early if signal aborts. */
type Pause = (ms: number, signal?: AbortSignal) => Promise<unknown>;

type Offer = (key: string, words: Partial<Problem>, buttons?: HTMLElement[]) => void;

type Answer = Promise<{ reply: Result & { suggestions: string[] }; elapsed: number } | undefined>;
