// Building the page. Names reach it only as text.

export const find = selector => document.querySelector(selector);

/** `make("li.row", {title}, ...children)`. A `style` is an object of CSS properties. */
export function make(kind, {style = {}, ...properties} = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  setStyle(element, style);
  element.append(...children);
  return element;
}

/** A button that shows only a sign. */
export function signButton(sign, title, onclick, kind = "soft") {
  return make(`button.plain.${kind}`, {type: "button", title, ariaLabel: title, onclick}, sign);
}

export function setStyle(element, style) {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
}

/** Replaces the children. The keyboard's focus keeps its place among them. */
export function refill(parent, children) {
  const controls = () => [...parent.querySelectorAll("a, button, select")];
  const place = controls().indexOf(document.activeElement);
  parent.replaceChildren(...children);
  if (place >= 0) (controls()[place] ?? controls().at(-1))?.focus({preventScroll: true});
}

/** The style of something in that colour, with an ink that is legible on it. */
export function painted(colour) {
  const [red, green, blue] = colour.match(/\w\w/g).map(pair => parseInt(pair, 16));
  const light = 0.3 * red + 0.59 * green + 0.11 * blue > 105;
  return {"--colour": colour, "--ink": light ? "#000" : "#fff"};
}

/** Asks a question, and gives the chosen answer's index, or -1 if it is dismissed. */
export function ask(title, text, answers) {
  const buttons = answers.map((answer, value) =>
    make(value ? "button" : "button.primary", {value}, answer),
  );
  const dialog = make(
    "dialog",
    {ariaLabel: title},
    make("h2", {}, title),
    make("p", {}, text),
    make("form.row", {method: "dialog"}, ...buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise(
    resolve =>
      (dialog.onclose = () => {
        dialog.remove();
        resolve(dialog.returnValue ? Number(dialog.returnValue) : -1);
      }),
  );
}
