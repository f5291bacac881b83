// Drags across the timeline. A click, or a swipe that scrolls the page, changes nothing.

/** How many pixels a pointer moves sideways before that is a drag. */
const LEAST_DRAG = 5;

/** A drag selects a window, but a finger on a lane moves the view. @param {TimelineView} timeline */
function followDrags(timeline) {
  const { root, axis } = timeline;
  /** @type {{down: PointerEvent, view: Span, pans: boolean, hasBegun: boolean} | null} */
  let drag = null;
  root.addEventListener("pointerdown", (down) => {
    const surface = down.target instanceof HTMLElement && down.target.closest(".lane, .axis");
    if (down.button === 0 && surface) {
      const pans = down.pointerType === "touch" && surface !== axis;
      drag = { down, view: timeline.view, pans, hasBegun: false };
      root.setPointerCapture(down.pointerId);
    }
  });
  root.addEventListener("pointermove", ({ pointerId, clientX, clientY }) => {
    if (drag?.down.pointerId !== pointerId) {
      return;
    }
    const { down, view, pans } = drag;
    const [across, along] = [clientX - down.clientX, clientY - down.clientY];
    const mayScroll = down.pointerType === "touch" && Math.abs(along) > Math.abs(across);
    drag.hasBegun ||= Math.abs(across) >= LEAST_DRAG && !mayScroll;
    if (!drag.hasBegun) {
      return;
    }
    const { left, width } = axis.getBoundingClientRect();
    const length = view[1] - view[0];
    if (pans) {
      return timeline.setView(view[0] - (across / width) * length, length);
    }
    const [from, to] = [down.clientX, clientX]
      .map((x) => view[0] + Math.min(Math.max((x - left) / width, 0), 1) * length)
      .sort((a, b) => a - b);
    timeline.select([from, to]);
  });
  root.addEventListener("lostpointercapture", ({ target }) => target === root && (drag = null));
  root.addEventListener("selectstart", (event) => event.preventDefault());
}
