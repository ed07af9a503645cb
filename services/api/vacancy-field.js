// @ts-check
// <vacancy-field> checks the <input> inside it. A form can change with no event, so the field keeps one
// view, of one text, and sync() makes the page agree with it ten times a second.
(() => {
  "use strict";
  if (!globalThis.customElements || customElements.get("vacancy-field")) return;

  const DEBOUNCE_MS = 200;
  const PAUSE_MS = 600; // in composition
  const SUGGEST_MS = 300;
  const SUBMIT_MS = 1500;
  const TIMEOUT_MS = 5000;
  const MAX_LENGTH = 1024;
  const MAX_SHOWN = 32;
  const MAX_REMEMBERED = 30;

  /** @type {Record<string, string>} */
  const TEXTS = {
    idle: "",
    checking: "Checking…",
    available: "“{name}” is available",
    taken: "“{name}” is taken",
    held: "“{name}” is being held",
    lookalike: "“{name}” looks too much like “{resembles}”",
    reserved: "“{name}” is reserved",
    invalid: "“{name}” is not valid: {detail}",
    trimmed: " (checked without the spaces around it)",
    unchanged: " (unless it is yours)",
    "too-long": "That is too long",
    waiting: "Too many checks. Trying again in {seconds} s.",
    unknown: "This could not be checked. You can still go on.",
    more: "Suggestions",
    suggestions: "Free instead:",
    "suggestions-waiting": "Suggestions are delayed. Trying again in {seconds} s.",
  };

  /** @param {string} css */
  function sheet(css) {
    const styles = new CSSStyleSheet();
    styles.replaceSync(css);
    return styles;
  }

  // One line is kept free, so that a verdict moves nothing. A long name is shortened to fit it.
  const roomStyles = sheet(`:host { overflow-wrap: anywhere }
    [name]:not([hidden]) { display: flex; align-items: baseline; flex-wrap: wrap; gap: 0 .5em; position: relative; container-type: inline-size;
      width: 100%; min-height: var(--vacancy-room, 1lh); padding: .2em 0; font-size: .875em; line-height: 1.5 }`);
  // These outrank a page's rules for all paragraphs and buttons, but not its rules for ours.
  const partStyles = sheet(`vacancy-field p:where([slot=news]) { margin: 0; font-size: 1em; line-height: 1.5; white-space: pre-wrap }
    :where(.vacancy-message) bdi { display: inline-block; max-width: max(6em, 100cqw - 16em); overflow: clip; text-overflow: ellipsis; white-space: pre }
    vacancy-field div:where([slot=news]:not(:empty)) { display: flex; flex-wrap: wrap; align-items: baseline; gap: .4em; width: 100%; margin: .3em 0 }
    :where(vacancy-field) .vacancy-more, :where(vacancy-field [slot=news]) > [type] {
      all: revert; border: 0; background: none; color: inherit; font: inherit; cursor: pointer }
    :where(vacancy-field) .vacancy-more { padding: 0; text-decoration: underline }
    :where(vacancy-field) .vacancy-more::after { content: " ↓" / "" }
    :where(vacancy-field) .vacancy-more:empty { display: none }
    :where(vacancy-field [slot=news]) > [type] { padding: .3em .8em; border: 1px solid; border-radius: 1.1em }`);

  const script = document.currentScript ?? document.querySelector('script[src*="vacancy-field.js"]');
  const home = new URL(".", new URL(script?.getAttribute("src") ?? "", document.baseURI));
  let fields = 0;

  /** @type {string[]} For each text lately entered in this tab: the text, the same after its page's address, and what its field came with. */
  let entered = [];
  try {
    entered = JSON.parse(sessionStorage.vacancyField);
  } catch { /* none, or no storage */ }

  /** @param {string} text */
  const here = (text) => `${location.href} ${text}`;

  /** @param {string[]} add @param {string[]} drop */
  function remember(add, drop) {
    entered = [...entered.filter((one) => !drop.includes(one)), ...add].slice(-MAX_REMEMBERED);
    try {
      sessionStorage.vacancyField = JSON.stringify(entered);
    } catch { /* then they last as long as the page */ }
  }

  /** @type {Create} */
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

  /** @type {SetAttribute} */
  const set = (target, name, value) => {
    if (value === null) target.removeAttribute(name);
    else if (target.getAttribute(name) !== value) target.setAttribute(name, value);
  };

  /** @type {Pause} */
  const pause = (ms, signal) => new Promise((resolve) => {
    setTimeout(resolve, ms);
    signal?.addEventListener("abort", resolve);
  });

  /** Makes a name safe to put in a sentence. @param {string} name */
  function shown(name) {
    const parts = Array.from(new Intl.Segmenter().segment(name.slice(0, MAX_LENGTH)), (part) => part.segment);
    const text = (parts.slice(0, MAX_SHOWN).join("") + (parts.length > MAX_SHOWN ? "…" : "")).replace(
      /[\p{Bidi_Control}\p{Cc}\p{Zl}\p{Zp}]/gu,
      (control) => `[U+${control.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}]`,
    );
    return /[^ -~]/.test(text) ? `\u2068${text}\u2069` : text;
  }

  /** @param {string} name @param {HTMLInputElement} input */
  function fits(name, input) {
    const trial = element("input", { type: input.type, value: name });
    set(trial, "pattern", input.getAttribute("pattern"));
    return trial.validity.valid && name.length >= input.minLength && (input.maxLength < 0 || name.length <= input.maxLength);
  }

  /** A browser calls a value too short only if a person typed it. @param {HTMLInputElement} input */
  function wasTyped(input) {
    const own = input.getAttribute("minlength");
    set(input, "minlength", `${input.value.length + 1}`);
    const typed = input.validity.tooShort;
    set(input, "minlength", own);
    return typed || input.matches(":user-valid, :user-invalid");
  }

  /** @param {HTMLInputElement} input */
  const originalKey = (input) => here(`${input.name}\n`);

  /** Returns the value that came with the page. React overwrites defaultValue with whatever is typed. @param {HTMLInputElement} input */
  function cameWith(input) {
    const { value, defaultValue } = input;
    if (!entered.includes(here(defaultValue)) && !(value === defaultValue && wasTyped(input))) return defaultValue;
    const key = originalKey(input);
    return entered.findLast((one) => one.startsWith(key))?.slice(key.length) ?? "";
  }

  customElements.define("vacancy-field", class Field extends HTMLElement {
    static observedAttributes = ["url", "namespace", "scope", "exclude", "own"];
    static shown = shown;

    #id = `vacancy-message-${++fields}`;
    #listening = new AbortController();
    #turn = new AbortController(); // aborts when the question changes
    /** @type {string | undefined} The value that came with the page, or "" if that may be the visitor's. */
    #original;
    /** @type {View | undefined} */
    #view;
    #chosen = false; // a suggestion, by the last click
    #validity = ""; // that this element has set
    #label = ""; // likewise
    #warned = "";
    #content = element("slot", {});
    // A label around the field must not take a stray click to the input.
    #room = element("slot", { name: "news", onclick: () => false });

    constructor() {
      super();
      const shadow = this.attachShadow({ mode: "open" });
      shadow.adoptedStyleSheets = [roomStyles];
      shadow.append(this.#content, this.#room);
    }

    connectedCallback() {
      const { signal } = (this.#listening = new AbortController());
      const root = /** @type {Document} */ (this.getRootNode());
      if (!root.adoptedStyleSheets.includes(partStyles)) root.adoptedStyleSheets.push(partStyles);
      const early = { capture: true, signal };
      root.addEventListener("keydown", (event) => this.#sync(event), early);
      root.addEventListener("mousedown", (event) => this.#click(event), early);
      root.addEventListener("click", (event) => this.#click(event), early);
      root.addEventListener("submit", (event) => this.#submit(event), early);
      addEventListener("pageshow", (event) => event.persisted && this.#view && this.#follow(), { signal });
      this.addEventListener("keydown", (event) => this.#key(event), { signal });
      this.addEventListener("input", (event) => this.#sync(event), { signal });
      // A live region must be there before it changes, and not before a framework has hydrated.
      this.addEventListener("focusin", () => this.#input && this.#message(this.#input), { signal });
      const timer = setInterval(() => this.#sync(), 100);
      signal.onabort = () => clearInterval(timer);
      if (this.#view) this.#follow();
      this.#sync();
    }

    disconnectedCallback() {
      this.#listening.abort();
      this.#turn.abort();
      if (this.#input) this.#block(this.#input, "");
    }

    /** @param {string} _ @param {string | null} before @param {string | null} now */
    attributeChangedCallback(_, before, now) {
      if (before !== now && this.#view && this.isConnected) this.#follow(DEBOUNCE_MS);
    }

    check(delay = 0) {
      this.#original = "";
      return this.#check(delay);
    }

    /** @param {string} state @param {string} text */
    say(state, text) {
      const signal = this.#begin(state, text);
      if (state === "taken") this.#suggest(this.#input?.value ?? "", signal);
    }

    /** @returns {HTMLInputElement | null} */
    get #input() {
      return this.querySelector("input:not([type=hidden])");
    }

    /** Whether the text may be the name that a profile already has, which nothing else tells the server. */
    get #unchanged() {
      return this.#input?.value === this.#original && !this.getAttribute("own") && !this.getAttribute("exclude");
    }

    get #quiet() {
      return !this.#input?.value || (this.#unchanged && !entered.includes(this.#input.value));
    }

    #follow(delay = 0, typed = false) {
      if (this.#quiet && !typed) this.#begin("idle");
      else this.#check(delay);
    }

    async #check(delay = 0) {
      const name = this.#input?.value;
      if (name === undefined) return;
      const signal = this.#begin(name.trim() ? "checking" : "idle");
      if (!name.trim()) return;
      if (name.length > MAX_LENGTH) {
        return this.#show("invalid", { result: { available: false, status: "invalid", reason: "too_long" } }, { keys: ["too-long"] });
      }
      await pause(delay, signal);
      const answer = await this.#insist("check", name, signal, (problem) => this.#show(problem.status === 429 ? "waiting" : "unknown", { problem }));
      if (!answer) return;
      const { reply: result, elapsed } = answer;
      const trimmed = name !== name.trim() && result.normalized === result.normalized?.trim();
      const checked = result.status === "invalid" ? (trimmed ? name.trim() : name) : result.normalized ?? name;
      this.#show(result.status, { result, elapsed }, {
        keys: [result.reason.replaceAll("_", "-"), result.status, "taken"],
        words: { name: shown(checked), resembles: shown(result.resembles ?? ""), detail: result.detail ?? result.reason },
        suffix: result.available ? trimmed && "trimmed" : this.#unchanged && result.status !== "invalid" && "unchanged",
        blocks: !result.available && !this.#unchanged,
      });
      if (this.#view?.blocks && result.reason !== "too_short") await this.#suggest(name, signal);
    }

    /** @param {Event} [event] */
    #sync(event) {
      const input = this.#input;
      const placed = (/** @type {string} */ part) => this.querySelector(`.vacancy-${part}:not([slot])`);
      this.#room.hidden = Boolean(placed("message") && (placed("suggestions") || this.hasAttribute("no-suggestions")));
      if (!input) return;
      const { value, defaultValue } = input;
      this.#original ??= cameWith(input);
      const before = this.#view?.value;
      if (value === before) return this.#paint(input);
      if (before === undefined) {
        // A copy of a field has what the first one showed. Any other stays as it is while a framework may be hydrating.
        if (this.dataset.state) set(input, "aria-invalid", null);
        else if (this.#quiet || (!event && value === defaultValue && document.readyState !== "complete")) return;
      }
      const changed = value && value !== this.#original && value.length <= MAX_LENGTH;
      if (before !== this.#original) remember([], [before ?? "", here(before ?? "")]);
      if (changed) {
        const notes = [value, here(value), originalKey(input) + this.#original];
        remember(notes, notes);
      }
      this.#follow(/** @type {InputEvent} */ (event)?.isComposing ? PAUSE_MS : DEBOUNCE_MS, event?.type === "input");
    }

    /** The list closes under a chosen suggestion, so the second half of a double click would hit what follows it. @param {MouseEvent} event */
    #click(event) {
      this.#chosen &&= event.detail > 1;
      if (!this.#chosen) return this.#sync(event);
      event.preventDefault();
      event.stopPropagation();
    }

    /** @param {SubmitEvent} event */
    async #submit(event) {
      const input = this.#input;
      const form = input?.form;
      if (!form || event.target !== form || event.submitter?.hasAttribute("formnovalidate")) return;
      // The form's fields wait together.
      const all = [.../** @type {Document} */ (this.getRootNode()).querySelectorAll("vacancy-field")]
        .filter((field) => field instanceof Field).filter((field) => field.#input?.form === form);
      for (const field of all) field.#sync(event);
      const pending = all.filter((field) => field.#view?.state === "checking" && field.#view.wait !== "over");
      if (!pending.length && (form.noValidate || input.reportValidity())) {
        // What is sent may become the visitor's own name: on other pages, and here too if this is a profile.
        if (!this.#view?.blocks) remember([], [input.value, this.#original ? here(input.value) : ""]);
        return;
      }
      event.preventDefault();
      event.stopImmediatePropagation();
      if (pending.every((field) => field.#view?.wait)) return;
      for (const field of pending) field.#check();
      const views = pending.map((field) => Object.assign(/** @type {View} */ (field.#view), { wait: "begun" }));
      const deadline = performance.now() + SUBMIT_MS;
      while (views.some((view) => view.state === "checking") && performance.now() < deadline) await pause(10);
      for (const view of views) view.wait = "over";
      if (pending.some((field, i) => field.#view !== views[i])) return;
      form.requestSubmit([...form.elements].some((one) => one === event.submitter) ? event.submitter : null);
    }

    /** The arrows open the suggestions, and lead through them. @param {KeyboardEvent} event */
    #key(event) {
      // A key held on a suggestion would go on to submit the form.
      if (event.key === "Enter" && event.repeat) return event.preventDefault();
      const target = /** @type {Element} */ (event.target);
      if (event.isComposing || (target !== this.#input && !target.matches(".vacancy-more, .vacancy-suggestions *"))) return;
      if (event.key === "ArrowDown") this.#open(true);
      const stops = [this.#input, ...this.querySelectorAll(".vacancy-suggestions button")];
      const at = Math.max(0, stops.indexOf(target));
      const closes = event.key === "Escape" && this.#view?.open;
      const step = { ArrowDown: 1, ArrowUp: -1, ...(at > 0 && { ArrowRight: 1, ArrowLeft: -1 }) }[event.key];
      const next = closes ? stops[0] : step && stops[at + step];
      if (!(next instanceof HTMLElement)) return;
      event.preventDefault();
      next.focus();
      if (closes) this.#open(false);
    }

    /** @param {boolean} open */
    #open(open) {
      if (this.#view?.offers) this.#view.open = open;
      this.#sync();
    }

    /** Returns the page's own element of a class, or adds one. @param {"p" | "div"} tag @param {string} className */
    #part(tag, className) {
      return this.querySelector(`.${className}`) ?? this.appendChild(element(tag, { className, slot: "news" }));
    }

    /** @param {HTMLInputElement} input */
    #message(input) {
      const message = this.#part("p", "vacancy-message");
      const foreign = (/** @type {string} */ id) => id && !id.startsWith("vacancy-message-");
      if (!message.closest("[role=status]")) set(message, "role", "status");
      if (!foreign(message.id)) set(message, "id", this.#id);
      const others = input.getAttribute("aria-describedby")?.split(" ").filter((id) => id !== message.id && foreign(id));
      set(input, "aria-describedby", [...(others ?? []), message.id].join(" "));
      // A label around the field would add the message to the input's name.
      const label = this.closest("label")?.textContent.replace(this.textContent, "").trim();
      if (label && (input.ariaLabel ?? this.#label) === this.#label) set(input, "aria-label", (this.#label = label));
      return message;
    }

    /** It writes only what differs, since a screen reader repeats a live region. @param {HTMLInputElement} input */
    #paint(input) {
      if (!this.#view) return;
      const { state, said, keys, words, suffix, blocks, offers, note, open } = this.#view;
      const message = this.#message(input);
      this.#write(message, said ?? this.#text(keys) + (suffix ? this.#text([suffix]) : ""), said === undefined ? words : undefined);
      set(this, "data-state", state);
      this.#block(input, blocks ? message.textContent || state : "");
      const list = this.#part("div", "vacancy-suggestions");
      /** @type {HTMLElement} */
      const more = this.querySelector(".vacancy-more") ?? element("button", { className: "vacancy-more", type: "button", tabIndex: -1 });
      if (!more.parentNode) list.before(more);
      set(more, "slot", list.getAttribute("slot"));
      set(more, "aria-expanded", offers ? `${Boolean(open)}` : null);
      more.onclick = () => this.#open(!open);
      this.#write(more, offers ? this.#text(["more"]) : "");
      const items = open && offers ? offers : [];
      if (items[0] && note) this.#write(items[0], this.#text([note.key]), note.words);
      if (list.firstChild !== (items[0] ?? null)) list.replaceChildren(...items.flatMap((item) => [item, " "]));
    }

    /** @param {Element} target @param {string} text @param {Record<string, unknown>} [words] to fill in */
    #write(target, text, words) {
      const parts = words ? text.split(/\{(\w+)\}/) : [text];
      const filled = parts.map((part, i) => (i % 2 ? `${words?.[part] ?? ""}` : part));
      if (target.textContent === filled.join("")) return;
      target.replaceChildren(...filled.map((part, i) => (i % 2 && parts[i] === "name" ? element("bdi", { textContent: part }) : part)));
    }

    /** It leaves alone a validity that the page has set. @param {HTMLInputElement} input @param {string} text */
    #block(input, text) {
      // A disabled or read-only input does not tell its message.
      const ours = this.#validity && (!input.willValidate || input.validationMessage === this.#validity);
      if (ours || !input.validity.customError) {
        input.setCustomValidity(text);
        if (text || this.#validity) set(input, "aria-invalid", text ? "true" : null);
      }
      this.#validity = text;
    }

    /** @param {string} state @param {string} [said] */
    #begin(state, said) {
      this.#turn.abort();
      const { signal } = (this.#turn = new AbortController());
      this.#view = { value: this.#input?.value ?? "", state: "", keys: [], said };
      this.#show(state, {});
      return signal;
    }

    /** Returns the words for the first key that has any. @param {string[]} keys */
    #text(keys) {
      return keys.flatMap((key) => this.getAttribute(`text-${key}`) ?? TEXTS[key] ?? [])[0] ?? "";
    }

    /** @param {string} state @param {News} detail @param {Partial<View>} [verdict] */
    #show(state, detail, verdict) {
      const input = this.#input;
      const view = this.#view;
      if (!input || !view) return;
      // A countdown is read out once.
      this.#message(input).closest("[role=status]")?.setAttribute("aria-live", state === view.state ? "off" : "polite");
      const words = { name: shown(view.value), ...detail.problem };
      Object.assign(view, { state, keys: [state], words, blocks: Boolean(detail.result) }, verdict);
      // The message belongs to its input, so it goes above that input's margin.
      this.#room.style.top = `-${getComputedStyle(this.#content.assignedElements().at(-1) ?? input).marginBottom}`;
      this.#paint(input);
      this.dispatchEvent(new CustomEvent("vacancy", { bubbles: true, detail: { state, name: view.value, ...detail } }));
    }

    /** @param {string} name @param {AbortSignal} signal */
    async #suggest(name, signal) {
      if (this.hasAttribute("no-suggestions")) return;
      /** @type {Offer} */
      const offer = (key, words, buttons = []) => {
        const offers = words.seconds || buttons.length ? [element("span", {}), ...buttons] : undefined;
        if (this.#view) Object.assign(this.#view, { offers, note: { key, words } });
        this.#sync();
      };
      await pause(SUGGEST_MS, signal);
      const answer = await this.#insist("suggest", name, signal, (problem) => offer("suggestions-waiting", problem));
      const input = this.#input;
      if (!answer || !input) return;
      offer("suggestions", {}, answer.reply.suggestions.filter((one) => fits(one, input)).map((one) =>
        element("button", { type: "button", tabIndex: -1, textContent: one, onclick: () => this.#choose(one) })));
    }

    /** @param {string} name */
    #choose(name) {
      const input = this.#input;
      // Through the prototype, since React ignores a value that is set on the element.
      Reflect.set(HTMLInputElement.prototype, "value", name, input);
      input?.focus();
      this.#chosen = true;
      for (const type of ["input", "change"]) input?.dispatchEvent(new Event(type, { bubbles: true }));
    }

    /**
     * Asks until it has an answer, the question changes, or the server refuses for good.
     * @param {string} route @param {string} name @param {AbortSignal} signal @param {(problem: Problem) => void} failed
     * @returns {Answer}
     */
    async #insist(route, name, signal, failed) {
      for (let tries = 0; !signal.aborted; tries++) {
        const began = performance.now();
        const response = await this.#ask(route, name, signal).catch(() => undefined);
        const reply = await response?.json().catch(() => undefined);
        this.#sync();
        if (signal.aborted) return;
        if (response?.ok && (reply?.reason || reply?.suggestions)) return { reply, elapsed: performance.now() - began };
        const problem = { status: response?.status ?? 0, detail: reply?.detail, seconds: 0 };
        const { status } = problem;
        this.#warn(problem);
        if (status >= 400 && status < 500 && status !== 429) return void failed(problem);
        let seconds = (status === 429 && Number(response?.headers.get("Retry-After"))) || Math.min(2 ** tries, 30);
        for (; !signal.aborted && (seconds > 0 || document.hidden); seconds--) {
          if (seconds > 0) failed({ ...problem, seconds });
          await pause(1000, signal);
        }
      }
    }

    /** @param {string} path */
    #url(path) {
      const base = new URL(this.getAttribute("url") ?? home, location.href);
      return new URL(base.origin + base.pathname.replace(/\/?$/, "/") + path);
    }

    /** @param {string} route @param {string} name @param {AbortSignal} signal */
    async #ask(route, name, signal) {
      const url = this.#url(`v1/${route}`);
      const extra = route === "check"
        ? { exclude: this.getAttribute("exclude"), own: this.getAttribute("own") }
        : { max_length: this.#input?.getAttribute("maxlength") };
      for (const [key, value] of Object.entries({ namespace: this.getAttribute("namespace"), scope: this.getAttribute("scope"), ...extra, name })) {
        if (value) url.searchParams.set(key, value);
      }
      const token = Reflect.get(this, "token");
      return fetch(url, { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
    }

    /** @param {Problem} problem */
    async #warn({ status, detail }) {
      let why = `HTTP ${status} ${detail ?? ""}`;
      // A browser hides why a request failed. But any origin may read this script, so long as it is Vacancy that answers.
      const reads = (/** @type {string} */ path) =>
        fetch(this.#url(path), { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) }).then((reply) => reply.ok, () => false);
      if (!status) {
        const refused = !(await reads("healthz")) && (await reads("vacancy-field.js"));
        why = refused ? `the server is up, but lacks --cors-origin ${location.origin}` : "the server does not answer, or a proxy before it fails";
      }
      if (why !== this.#warned) console.warn(`vacancy-field: ${(this.#warned = why)}`);
    }
  });
})();
