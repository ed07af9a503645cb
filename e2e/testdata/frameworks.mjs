// The real libraries that the field is tried with, bundled into one script for a test's page.

import morphdom from "morphdom";
import { createElement as h, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";

// Signup strips characters from what is typed, and makes the name from a title. It keeps the name in the history, as routers do.
function Signup({ first = "" }) {
  const [name, setName] = useState(history.state ?? first);
  const [key, setKey] = useState(0);
  useEffect(() => history.replaceState(name, ""), [name]);
  window.remount = () => setKey(key + 1);
  return h("form", { method: "post" },
    h("input", { id: "title", onChange: (event) => setName(event.target.value.toLowerCase()) }),
    h("vacancy-field", { key }, h("input", { id: "name", name: "name", value: name, onChange: (event) => setName(event.target.value.replaceAll("-", "")) })),
    h("button", { id: "send" }, "Send"),
  );
}

Object.assign(window, { morphdom, startReact: (first) => createRoot(document.querySelector("#root")).render(h(Signup, { first })) });
