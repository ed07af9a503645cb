// <vacancy-field> checks the <input> inside it as it is typed. docs/field.md is its manual.
// It runs as a plain script or as a module, and has no styles of its own.
(() => {
  "use strict";
  if (customElements.get("vacancy-field")) return;

  const DEBOUNCE_MS = 200;
  // Suggestions cost several names of the rate limit, so they wait for a longer pause.
  const SUGGEST_MS = 300;
  const TIMEOUT_MS = 5000;
  const MAX_BACKOFF_S = 30;
  // No server accepts a name this long, and a longer URL may not even reach it.
  const MAX_LENGTH = 1024;
  const MAX_SHOWN = 60;

  // Each is replaced by the attribute text-KEY.
  const TEXTS = {
    idle: "",
    checking: "Checking…",
    available: "“{name}” is available",
    taken: "“{name}” is taken",
    held: "“{name}” is being held",
    lookalike: "“{name}” looks too much like “{resembles}”",
    reserved: "“{name}” is reserved",
    invalid: "“{name}” is not valid: {detail}",
    "too-long": "That is too long",
    waiting: "Too many checks. Trying again in {seconds} s.",
    unknown: "This could not be checked just now. You can still go on.",
    suggestions: "Free instead:",
    "suggestions-waiting": "Suggestions are delayed. Trying again in {seconds} s.",
  };

  const script = document.currentScript ?? document.querySelector('script[src*="vacancy-field.js"]');
  const home = new URL(".", script?.src || location.href);
  let messages = 0;

  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // shown makes a name safe to put in a sentence: it is cut between whole characters,
  // and cannot turn the words around it.
  function shown(name) {
    const parts = Array.from(new Intl.Segmenter().segment(name.slice(0, MAX_LENGTH)), (part) => part.segment);
    const text = (parts.slice(0, MAX_SHOWN).join("") + (parts.length > MAX_SHOWN ? "…" : "")).replace(
      /[\p{Bidi_Control}\p{Cc}\p{Zl}\p{Zp}]/gu,
      (control) => `[U+${control.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}]`,
    );
    return /[^ -~]/.test(text) ? `\u2068${text}\u2069` : text;
  }

  customElements.define("vacancy-field", class extends HTMLElement {
    static observedAttributes = ["url", "namespace", "scope", "exclude"];
    static shown = shown;

    #listening; // aborts when the element leaves the page
    #turn = new AbortController(); // aborts when the question changes, which drops its replies
    #value; // that the state is of; undefined until the first check
    #blocking = ""; // the custom validity that this element has set

    connectedCallback() {
      this.#listening = new AbortController();
      const on = (target, type, listener, capture) => target.addEventListener(type, listener, { capture, signal: this.#listening.signal });
      const onInput = (type, listener) => on(this, type, (event) => event.target === this.#input && listener(event));
      // A live region must be there before it changes, and not before a framework has hydrated.
      onInput("focusin", () => this.#message);
      onInput("compositionstart", () => this.#rest());
      onInput("input", (event) => (event.isComposing ? this.#rest() : this.check(DEBOUNCE_MS)));
      onInput("compositionend", () => this.check(DEBOUNCE_MS));
      on(document, "reset", (event) => event.target === this.#input?.form && this.#rest());
      // A script can set the value with no event. The old verdict must not block the new value.
      for (const type of ["click", "keydown"]) {
        on(document, type, () => this.#blocking && this.#input?.value !== this.#value && this.check(DEBOUNCE_MS), true);
      }
      const input = this.#input;
      if (input && (this.#value !== undefined || input.value !== input.defaultValue)) this.check();
    }

    disconnectedCallback() {
      this.#listening.abort();
      this.#turn.abort();
      this.#block("");
    }

    attributeChangedCallback(_, before, now) {
      if (before !== now && this.#value !== undefined && this.isConnected) this.check(DEBOUNCE_MS);
    }

    // check asks about the input's value, after delay milliseconds.
    async check(delay = 0) {
      if (!this.#input) return;
      const signal = this.#begin();
      const name = this.#value;
      if (!name.trim()) return this.#show("idle");
      if (name.length > MAX_LENGTH) {
        const result = { name, available: false, status: "invalid", reason: "too_long" };
        return this.#show("invalid", { result }, this.#text("too-long"));
      }
      this.#show("checking");
      await this.#pause(delay, signal);
      const answer = await this.#insist("check", signal, (problem) => this.#show(problem.status === 429 ? "waiting" : "unknown", { problem }));
      if (!answer || signal.aborted) return;
      const { reply: result, elapsed } = answer;
      const words = { name: shown(result.status === "invalid" ? name.trim() : result.normalized), detail: result.detail ?? result.reason };
      if (result.resembles) words.resembles = shown(result.resembles);
      const reason = result.reason?.replaceAll("_", "-");
      this.#show(result.status, { result, elapsed }, this.#text(this.hasAttribute(`text-${reason}`) ? reason : result.status, words));
      if (!result.available && result.reason !== "too_short") await this.#suggest(signal);
    }

    // say shows the page's own news, until the next edit. It never blocks the form.
    say(state, text) {
      const signal = this.#begin();
      this.#show(state, {}, text);
      if (state === "taken") this.#suggest(signal);
    }

    get #input() {
      return this.querySelector("input:not([type=hidden])");
    }

    // part returns the page's own element of a class, or adds one.
    #part(tag, className) {
      return this.querySelector(`.${className}`) ?? this.appendChild(element(tag, { className }));
    }

    get #message() {
      const message = this.#part("p", "vacancy-message");
      if (!message.closest("[role=status]")) message.setAttribute("role", "status");
      message.id ||= `vacancy-message-${++messages}`;
      const ids = new Set(this.#input?.getAttribute("aria-describedby")?.split(" "));
      this.#input?.setAttribute("aria-describedby", [...ids.add(message.id)].join(" "));
      return message;
    }

    #begin() {
      this.#turn.abort();
      this.#turn = new AbortController();
      this.#value = this.#input.value;
      return this.#turn.signal;
    }

    #rest() {
      this.#begin();
      this.#show("idle");
    }

    #text(key, words = {}) {
      const text = this.getAttribute(`text-${key}`) ?? TEXTS[key] ?? TEXTS.taken;
      return text.replace(/\{(\w+)\}/g, (_, word) => words[word] ?? "");
    }

    // block leaves alone a custom validity that the page has set.
    #block(text) {
      const input = this.#input;
      // A disabled or read-only input does not tell its message.
      const ours = this.#blocking && (!input?.willValidate || input.validationMessage === this.#blocking);
      if (input && (ours || !input.validity.customError)) {
        input.setCustomValidity(text);
        if (text) input.setAttribute("aria-invalid", "true");
        else if (this.#blocking) input.removeAttribute("aria-invalid");
      }
      this.#blocking = text;
    }

    #show(state, detail = {}, text = this.#text(state, detail.problem)) {
      const message = this.#message;
      // A screen reader repeats a live region whenever it is written.
      if (message.textContent !== text) message.textContent = text;
      this.dataset.state = state;
      this.#block(detail.result?.available === false ? text || state : "");
      this.#part("div", "vacancy-suggestions").replaceChildren();
      this.dispatchEvent(new CustomEvent("vacancy", { bubbles: true, detail: { state, name: this.#value, ...detail } }));
    }

    async #suggest(signal) {
      if (this.hasAttribute("no-suggestions")) return;
      const list = (...children) => this.#part("div", "vacancy-suggestions").replaceChildren(...children);
      const note = (key, words) => element("span", { textContent: this.#text(key, words) });
      await this.#pause(SUGGEST_MS, signal);
      const answer = await this.#insist("suggest", signal, (problem) => list(...(problem.seconds ? [note("suggestions-waiting", problem)] : [])));
      if (!answer || signal.aborted) return;
      const buttons = answer.reply.suggestions.map((name) => element("button", { type: "button", textContent: name, onclick: () => this.#choose(name) }));
      list(...(buttons.length > 0 ? [note("suggestions"), ...buttons.flatMap((button) => [" ", button])] : []));
    }

    #choose(name) {
      const input = this.#input;
      // Through the prototype, since React ignores a value that is set on the element.
      Reflect.set(HTMLInputElement.prototype, "value", name, input);
      input.focus();
      for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, { bubbles: true }));
    }

    // pause ends early if signal aborts.
    #pause(ms, signal) {
      return new Promise((resolve) => {
        setTimeout(resolve, ms);
        signal.addEventListener("abort", resolve);
      });
    }

    // insist asks until it has an answer, the question changes, or the server refuses
    // for good. It tells failed of each problem. A hidden tab does not try again.
    async #insist(route, signal, failed) {
      for (let tries = 0; !signal.aborted; tries++) {
        const answer = await this.#ask(route, signal);
        if (signal.aborted) return;
        if (answer.reply) return answer;
        const { status, detail, retryAfter } = answer;
        const passing = status < 400 || status === 429 || status >= 500;
        const seconds = passing ? (status === 429 && retryAfter) || Math.min(2 ** tries, MAX_BACKOFF_S) : 0;
        failed({ status, detail, seconds });
        if (!passing) return;
        await this.#pause(1000 * Math.min(seconds, 3600), signal);
        while (document.hidden && !signal.aborted) await this.#pause(500, signal);
      }
    }

    async #ask(route, signal) {
      const began = performance.now();
      let response;
      let reply;
      try {
        const base = new URL(this.getAttribute("url") ?? home, location.href);
        const url = new URL(`${base.origin}${base.pathname.replace(/\/?$/, "/")}v1/${route}`);
        for (const key of ["namespace", "scope", ...(route === "check" ? ["exclude"] : [])]) {
          if (this.getAttribute(key)) url.searchParams.set(key, this.getAttribute(key));
        }
        url.searchParams.set("name", this.#value);
        const headers = this.token ? { Authorization: `Bearer ${this.token}` } : {};
        response = await fetch(url, { headers, signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]) });
        reply = await response.json();
      } catch {
        // No answer, or one that is not Vacancy's.
      }
      if (response?.ok && (typeof reply?.available === "boolean" || reply?.suggestions)) return { reply, elapsed: performance.now() - began };
      return { status: response?.status ?? 0, detail: reply?.detail, retryAfter: Number(response?.headers.get("Retry-After")) };
    }
  });
})();
