// A picture that is shrunk to fit gets a button that shows it at full size, to scroll sideways.
for (const picture of document.querySelectorAll(".bd-article img")) {
  const frame = Object.assign(document.createElement("span"), { className: "course-picture" });
  const button = Object.assign(document.createElement("button"), { className: "course-enlarge" });
  picture.replaceWith(frame, button);
  frame.append(picture);
  // Pictures are drawn at twice the size at which they are meant to be read.
  const fullWidth = () => parseInt(picture.style.width) || picture.naturalWidth / 2;
  const label = () => {
    button.hidden = frame.clientWidth > 0.9 * fullWidth() && !picture.style.minWidth;
    button.textContent = picture.style.minWidth ? "Fit to the page" : "Enlarge the picture";
  };
  new ResizeObserver(label).observe(frame);
  button.onclick = picture.onclick = (event) => {
    const tapped = event.target === picture ? event.offsetX / picture.width : 0;
    picture.style.minWidth = picture.style.minWidth || button.hidden ? "" : `${fullWidth()}px`;
    frame.scrollLeft = tapped * picture.width - frame.clientWidth / 2;
    frame.scrollIntoView({ block: "nearest" });
    label();
  };
}

// The build can't know the site's address, which the command for Colab needs.
const site = new URL(document.documentElement.dataset.content_root, location).href;
for (const code of document.querySelectorAll("#on-colab pre")) {
  code.textContent = code.textContent.replace("https://SITE/", site);
}
