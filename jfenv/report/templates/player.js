"use strict";

const STEP = 0.1; // s, as the episode was recorded
const NARROW = 420; // px: in a narrower picture, the camera moves in on the cars that matter
const CLOSE_UP = [52, 34]; // m: the most that it then shows
const EDGE = 6; // m that it keeps between the driver and the picture's edge

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// A row of numbers at any time, between the two frames around it. It is null for a vehicle out of sight.
function at(times, rows, time) {
  const next = times.findIndex((t) => t > time);
  if (next <= 0) return rows.at(next);
  const [before, after] = [rows[next - 1], rows[next]];
  if (!before || !after) return before;
  const share = (time - times[next - 1]) / (times[next] - times[next - 1]);
  return before.map((value, i) => value + share * (after[i] - value));
}

// The corner and the size of what is in view.
function camera(motion, time, narrow) {
  const corner = at(motion.time, motion.corner, time);
  if (!narrow) return [...corner, ...motion.view];
  const [driver, other] = [0, motion.other].map((vehicle) => at(motion.time, motion.poses[vehicle] ?? [], time));
  const size = motion.view.map((whole, axis) => Math.min(whole, CLOSE_UP[axis]));
  const near = size.map((span, axis) => {
    const reach = Math.max(span / 2 - EDGE, 0);
    const centre = driver[axis] + clamp(((other ?? driver)[axis] - driver[axis]) / 2, -reach, reach);
    return clamp(centre - span / 2, corner[axis], corner[axis] + motion.view[axis] - span);
  });
  return [...near, ...size];
}

function draw(take, motion, time) {
  const narrow = take.clientWidth < NARROW;
  take.querySelector("svg").setAttribute("viewBox", camera(motion, time, narrow).join(" "));
  for (const body of take.querySelectorAll("[data-vehicle]")) {
    const pose = at(motion.time, motion.poses[body.dataset.vehicle], time);
    body.setAttribute("visibility", pose ? "visible" : "hidden");
    if (pose) body.setAttribute("transform", `translate(${pose[0]} ${pose[1]}) rotate(${pose[2]})`);
  }
  const since = (moment) => moment !== null && time >= moment - 1e-6;
  const crashed = take.classList.toggle("crashed", since(motion.contact));
  const takenOver = take.classList.toggle("taken-over", since(motion.takeover));
  let status = `driver at ${at(motion.time, motion.speed, time)[0].toFixed(1)} m/s`;
  if (crashed) status += `, contact at ${motion.contact.toFixed(2)} s`;
  else if (takenOver) status += `, took over at ${motion.takeover.toFixed(2)} s`;
  else if (since(motion.hazard)) status += `, hazard at ${motion.hazard.toFixed(2)} s`;
  take.querySelector(".status").textContent = status;
}

for (const player of document.querySelectorAll(".player")) {
  const takes = [...player.querySelectorAll(".take")].map((take) => [take, JSON.parse(take.dataset.motion)]);
  const [button, slider, clock] = [".play", "input", "output"].map((part) => player.querySelector(part));
  const duration = Number(slider.max);
  let request = null; // of the next frame, while it plays
  let moved = false;

  const show = () => {
    for (const [take, motion] of takes) draw(take, motion, slider.valueAsNumber);
    clock.value = `${slider.valueAsNumber.toFixed(2)} s`;
    player.closest(".case").style.setProperty("--now", slider.valueAsNumber / (duration || 1));
  };
  const pause = () => {
    cancelAnimationFrame(request);
    request = null;
    button.textContent = "Play";
  };
  const play = () => {
    const from = moved && slider.valueAsNumber < duration ? slider.valueAsNumber : 0;
    const began = performance.now();
    const advance = () => {
      slider.value = from + (performance.now() - began) / 1000;
      show();
      if (slider.valueAsNumber < duration) request = requestAnimationFrame(advance);
      else pause();
    };
    moved = true;
    button.textContent = "Pause";
    advance();
  };
  const seek = (time) => {
    moved = true;
    pause();
    slider.value = time;
    show();
  };
  // To the next multiple of STEP, forwards (1) or back (-1).
  const step = (way) => seek(way * (Math.floor((way * slider.valueAsNumber) / STEP + 1e-6) + 1) * STEP);

  button.addEventListener("click", () => (request === null ? play() : pause()));
  slider.addEventListener("input", () => seek(slider.value));
  slider.addEventListener("keydown", (event) => {
    const way = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!way) return;
    event.preventDefault();
    step(way);
  });
  for (const each of player.querySelectorAll("[data-step]")) each.onclick = () => step(Number(each.dataset.step));
  for (const each of player.querySelectorAll("[data-time]")) each.onclick = () => seek(each.dataset.time);
  // It is drawn again when it is unfolded or its width changes. Drawing can change its height.
  new ResizeObserver(show).observe(slider);
  show();
}
