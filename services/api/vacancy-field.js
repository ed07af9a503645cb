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
    "too-long": "That is too long",
    waiting: "Too many checks. Trying again in {seconds} s.",
    unknown: "This could not be checked just now. You can still go on.",
    suggestions: "Free instead:",
    "suggestions-waiting": "Suggestions are delayed. Trying again in {seconds} s.",
  };

  // The message and suggestions have a fixed room, so that nothing moves.
  const styles = new CSSStyleSheet();
  styles.replaceSync(`:host { overflow-wrap: anywhere }
    [name]:not([hidden]) { display: block; contain: strict; height: var(--vacancy-room, 4lh) }
    [name]::slotted(*) { display: flex; flex-wrap: wrap; align-items: baseline; gap: 9lh 0.4em; margin: 0.25lh 0; white-space: pre-wrap }`);

  const script = document.currentScript ?? document.querySelector('script[src*="vacancy-field.js"]');
  const home = new URL(".", new URL(script?.getAttribute("src") ?? "", document.baseURI));
  let messages = 0;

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
    signal.addEventListener("abort", resolve);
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

  customElements.define("vacancy-field", class extends HTMLElement {
    static observedAttributes = ["url", "namespace", "scope", "exclude", "own"];
    static shown = shown;

    #listening = new AbortController();
    #turn = new AbortController(); // aborts when the question changes
    /** @type {string | undefined} The value that came with the page. */
    #original;
    /** @type {View | undefined} */
    #view;
    /** @type {(() => void) | undefined} Sends a form that waits for the answer. */
    #release;
    #validity = ""; // that this element has set
    #label = ""; // likewise
    #warned = "";
    #room = element("slot", { name: "news" });

    constructor() {
      super();
      const shadow = this.attachShadow({ mode: "open" });
      shadow.adoptedStyleSheets = [styles];
      shadow.append(element("slot", {}), this.#room);
    }

    connectedCallback() {
      const { signal } = (this.#listening = new AbortController());
      const root = this.getRootNode();
      for (const type of ["click", "keydown"]) root.addEventListener(type, () => this.#sync(), { capture: true, signal });
      root.addEventListener("submit", (event) => this.#submit(/** @type {SubmitEvent} */ (event)), { capture: true, signal });
      this.addEventListener("keydown", (event) => this.#key(event), { signal });
      this.addEventListener("input", (event) => this.#sync(/** @type {InputEvent} */ (event)), { signal });
      // A live region must be there before it changes, and not before a framework has hydrated.
      this.addEventListener("focusin", () => this.#input && this.#message(this.#input), { signal });
      const timer = setInterval(() => this.#sync(), 100);
      signal.onabort = () => clearInterval(timer);
      if (this.#view) this.check();
      this.#sync();
    }

    disconnectedCallback() {
      this.#listening.abort();
      this.#turn.abort();
      if (this.#input) this.#block(this.#input, "");
    }

    /** @param {string} _ @param {string | null} before @param {string | null} now */
    attributeChangedCallback(_, before, now) {
      if (before !== now && this.#view && this.isConnected) this.check(DEBOUNCE_MS);
    }

    async check(delay = 0) {
      const name = this.#input?.value;
      if (name === undefined) return;
      const signal = this.#begin(name.trim() ? "checking" : "idle");
      if (!name.trim()) return;
      if (name.length > MAX_LENGTH) {
        return this.#show("invalid", { result: { available: false, status: "invalid", reason: "too_long" } }, this.#text("too-long"));
      }
      await pause(delay, signal);
      const answer = await this.#insist("check", name, signal, (problem) => this.#show(problem.status === 429 ? "waiting" : "unknown", { problem }));
      if (!answer) return;
      const { reply: result, elapsed } = answer;
      const trimmed = name !== name.trim() && result.normalized === result.normalized?.trim();
      const checked = result.status === "invalid" ? (trimmed ? name.trim() : name) : result.normalized ?? name;
      const words = { name: shown(checked), resembles: shown(result.resembles ?? ""), detail: result.detail ?? result.reason };
      const reason = result.reason.replaceAll("_", "-");
      const text = this.#text(this.hasAttribute(`text-${reason}`) ? reason : result.status, words);
      this.#show(result.status, { result, elapsed }, text + (trimmed && result.available ? this.#text("trimmed") : ""));
      if (!result.available && result.reason !== "too_short") await this.#suggest(name, signal);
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

    /** @param {InputEvent} [typed] */
    #sync(typed) {
      const input = this.#input;
      const placed = (/** @type {string} */ part) => this.querySelector(`.vacancy-${part}:not([slot])`);
      this.#room.hidden = Boolean(placed("message") && (placed("suggestions") || this.hasAttribute("no-suggestions")));
      if (!input) return;
      this.#original ??= input.defaultValue;
      if (input.value === (this.#view?.value ?? this.#original)) this.#paint(input);
      else if (!typed && input.value === this.#original) this.#begin("idle");
      else this.check(typed?.isComposing ? PAUSE_MS : DEBOUNCE_MS);
    }

    /** @param {SubmitEvent} event */
    #submit(event) {
      const input = this.#input;
      const form = input?.form;
      if (!form || event.target !== form || event.submitter?.hasAttribute("formnovalidate")) return;
      this.#sync();
      const view = this.#view;
      const waits = view?.state === "checking" && !view.waited;
      if (!waits && (form.noValidate || input.reportValidity())) return;
      event.preventDefault();
      event.stopImmediatePropagation();
      if (!waits || this.#release) return;
      this.check();
      const release = () => {
        if (this.#release !== release || !this.#view) return;
        this.#release = undefined;
        this.#view.waited = true;
        // Later, since the browser ignores a submission made within another.
        setTimeout(() => form.requestSubmit([...form.elements].some((one) => one === event.submitter) ? event.submitter : null));
      };
      this.#release = release;
      setTimeout(release, SUBMIT_MS);
    }

    /** The arrows lead to the suggestions. @param {KeyboardEvent} event */
    #key(event) {
      // A key held on a suggestion would go on to submit the form.
      if (event.key === "Enter" && event.repeat) return event.preventDefault();
      const stops = [this.#input, ...this.querySelectorAll(".vacancy-suggestions button")];
      const at = stops.findIndex((stop) => stop === event.target);
      const step = { ArrowDown: 1, ArrowUp: -1, ...(at > 0 && { ArrowRight: 1, ArrowLeft: -1, Escape: -at }) }[event.key];
      const next = step && at >= 0 && !event.isComposing && stops[at + step];
      if (!(next instanceof HTMLElement)) return;
      event.preventDefault();
      next.focus();
    }

    /** Returns the page's own element of a class, or adds one. @param {"p" | "div"} tag @param {string} className */
    #part(tag, className) {
      return this.querySelector(`.${className}`) ?? this.appendChild(element(tag, { className, slot: "news" }));
    }

    /** @param {HTMLInputElement} input */
    #message(input) {
      const message = this.#part("p", "vacancy-message");
      if (!message.closest("[role=status]")) set(message, "role", "status");
      message.id ||= `vacancy-message-${++messages}`;
      const others = input.getAttribute("aria-describedby")?.split(" ").filter((id) => id !== message.id && !id.startsWith("vacancy-message-"));
      set(input, "aria-describedby", [...(others ?? []), message.id].join(" "));
      // A label around the field would add the message to the input's name.
      const label = this.closest("label")?.textContent.replace(this.textContent, "").trim();
      if (label && (input.ariaLabel ?? this.#label) === this.#label) set(input, "aria-label", (this.#label = label));
      return message;
    }

    /** It writes only what differs, since a screen reader repeats a live region. @param {HTMLInputElement} input */
    #paint(input) {
      if (!this.#view) return;
      const { state, text, blocks, offers = [] } = this.#view;
      const message = this.#message(input);
      if (message.textContent !== text) message.textContent = text;
      set(this, "data-state", state);
      this.#block(input, blocks ? text || state : "");
      const list = this.#part("div", "vacancy-suggestions");
      if (list.firstChild !== (offers[0] ?? null)) list.replaceChildren(...offers);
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

    /** @param {string} state @param {string} [text] */
    #begin(state, text) {
      this.#turn.abort();
      const { signal } = (this.#turn = new AbortController());
      this.#release = undefined;
      this.#view = { value: this.#input?.value ?? "", state: "", text: "" };
      this.#show(state, {}, text);
      return signal;
    }

    /** @param {string} key @param {Record<string, unknown>} words */
    #text(key, words = {}) {
      const text = this.getAttribute(`text-${key}`) ?? TEXTS[key] ?? TEXTS.taken;
      return text.replace(/\{(\w+)\}/g, (_, word) => String(words[word] ?? ""));
    }

    /** @param {string} state @param {News} detail */
    #show(state, detail, text = this.#text(state, detail.problem)) {
      const input = this.#input;
      if (!input || !this.#view) return;
      // A countdown is read out once.
      this.#message(input).closest("[role=status]")?.setAttribute("aria-live", state === this.#view.state ? "off" : "polite");
      this.#view = { value: this.#view.value, state, text, blocks: detail.result?.available === false };
      this.#paint(input);
      this.#release?.();
      this.dispatchEvent(new CustomEvent("vacancy", { bubbles: true, detail: { state, name: this.#view.value, ...detail } }));
    }

    /** @param {string} name @param {AbortSignal} signal */
    async #suggest(name, signal) {
      if (this.hasAttribute("no-suggestions")) return;
      /** @type {Offer} */
      const offer = (key, words, buttons = []) => {
        const note = element("span", { textContent: this.#text(key, words) });
        if (this.#view) this.#view.offers = words?.seconds || buttons.length ? [note, ...buttons.flatMap((button) => [" ", button])] : [];
        this.#sync();
      };
      await pause(SUGGEST_MS, signal);
      const answer = await this.#insist("suggest", name, signal, (problem) => offer("suggestions-waiting", problem));
      const input = this.#input;
      if (!answer || !input) return;
      offer("suggestions", undefined, answer.reply.suggestions.filter((one) => fits(one, input)).map((one) =>
        element("button", { type: "button", tabIndex: -1, textContent: one, onclick: () => this.#choose(one) })));
    }

    /** @param {string} name */
    #choose(name) {
      const input = this.#input;
      // Through the prototype, since React ignores a value that is set on the element.
      Reflect.set(HTMLInputElement.prototype, "value", name, input);
      input?.focus();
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
      const extra = route === "check" ? { exclude: this.getAttribute("exclude"), own: this.getAttribute("own") } : { max_length: this.#input?.getAttribute("maxlength") };
      for (const [key, value] of Object.entries({ namespace: this.getAttribute("namespace"), scope: this.getAttribute("scope"), ...extra, name })) {
        if (value) url.searchParams.set(key, value);
      }
      const token = Reflect.get(this, "token");
      return fetch(url, { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
    }

    /** @param {Problem} problem */
    async #warn({ status, detail }) {
      let why = `HTTP ${status} ${detail ?? ""}`;
      // A browser hides a refused origin, but not that the server is up.
      if (!status) {
        why = await fetch(this.#url("healthz"), { mode: "no-cors", signal: AbortSignal.timeout(TIMEOUT_MS) })
          .then(() => `the server is up, so it may lack --cors-origin ${location.origin}`, () => "the server does not answer");
      }
      if (why !== this.#warned) console.warn(`vacancy-field: ${(this.#warned = why)}`);
    }
  });
})();
