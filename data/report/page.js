// The page reads in full without this script, which exports figures, moves sliders and expands details.

function createSvgElement(name, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

/** Creates one SVG image of a figure's title, legend and panels, laid out as they are on screen. */
function createFigureSvg(figure) {
  const figureBounds = figure.getBoundingClientRect();
  const parts = [...figure.querySelectorAll('h3, .legend span, .panel > p, .legend svg, .panel > svg')];
  let [right, bottom] = [0, 0];
  const svgParts = parts.map((part) => {
    const { left, top, width, height } = part.getBoundingClientRect();
    const [x, y] = [left - figureBounds.left + part.parentElement.scrollLeft, top - figureBounds.top];
    [right, bottom] = [Math.max(right, x + width), Math.max(bottom, y + height)];
    if (part instanceof SVGElement) {
      const copy = part.cloneNode(true);
      for (const [key, value] of Object.entries({ x, y, width, height })) copy.setAttribute(key, value);
      return copy;
    }
    const { fontSize, fontWeight } = getComputedStyle(part);
    const font = { 'font-size': fontSize, 'font-weight': fontWeight };
    return createSvgElement('text', { x, y: y + Number.parseFloat(fontSize), ...font }, part.textContent);
  });
  const size = { width: Math.ceil(right) + 16, height: Math.ceil(bottom) + 16 };
  const background = createSvgElement('rect', { ...size, fill: '#fff' });
  return createSvgElement(
    'svg',
    { ...size, 'font-family': getComputedStyle(figure).fontFamily },
    background,
    ...svgParts,
  );
}

for (const button of document.querySelectorAll('button.export')) {
  button.addEventListener('click', () => {
    const figure = button.closest('figure');
    const text = new XMLSerializer().serializeToString(createFigureSvg(figure));
    const href = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(text)}`;
    Object.assign(document.createElement('a'), { href, download: `${figure.id}.svg` }).click();
  });
}

for (const input of document.querySelectorAll('.slider > input')) {
  const steps = [...input.parentElement.querySelectorAll('.step')];
  input.addEventListener('input', () => {
    for (const [index, step] of steps.entries()) step.hidden = index !== input.valueAsNumber;
    input.setAttribute('aria-valuetext', steps[input.valueAsNumber].dataset.label);
  });
}

// Not every browser expands the details around a link's target.
for (const link of document.querySelectorAll('main a[href^="#"]')) {
  link.addEventListener('click', () => {
    const target = document.getElementById(link.hash.slice(1));
    for (const details of document.querySelectorAll('details')) details.open ||= details.contains(target);
  });
}

addEventListener('beforeprint', () => {
  for (const details of document.querySelectorAll('details')) details.open = true;
});
