"use strict";

// A row of numbers at any time, between the two frames around it. It is null for a vehicle out of sight.
function at(times, rows, time) {
  const next = times.findIndex((t) => t > time);
  if (next <= 0) return rows.at(next);
  const [before, after] = [rows[next - 1], rows[next]];
  if (!before || !after) return before;
  const share = (time - times[next - 1]) / (times[next] - times[next - 1]);
  return before.map((value, i) => value + share * (after[i] - value));
}

function draw(take, motion, time) {
  const view = take.querySelector("svg").viewBox.baseVal;
  [view.x, view.y] = at(motion.time, motion.corner, time);
  for (const body of take.querySelectorAll("[data-vehicle]")) {
    const pose = at(motion.time, motion.poses[body.dataset.vehicle], time);
    body.setAttribute("visibility", pose ? "visible" : "hidden");
    if (pose) body.setAttribute("transform", `translate(${pose[0]} ${pose[1]}) rotate(${pose[2]})`);
  }
  const crashed = take.classList.toggle("crashed", motion.contact !== null && time >= motion.time.at(-1));
  const takenOver = take.classList.toggle("taken-over", motion.takeover !== null && time >= motion.takeover);
  let status = `${at(motion.time, motion.speed, time)[0].toFixed(1)} m/s`;
  if (crashed) status += `, contact at ${motion.contact.toFixed(2)} s`;
  else if (takenOver) status += `, took over at ${motion.takeover.toFixed(2)} s`;
  take.querySelector(".status").textContent = status;
}

for (const player of document.querySelectorAll(".player")) {
  const takes = [...player.querySelectorAll(".take")].map((take) => [take, JSON.parse(take.dataset.motion)]);
  const [button, slider, clock] = player.querySelector(".controls").children;
  const duration = Number(slider.max);
  let request = null; // of the next frame, while it plays
  let moved = false;

  const show = () => {
    for (const [take, motion] of takes) draw(take, motion, slider.valueAsNumber);
    clock.value = `${slider.valueAsNumber.toFixed(1)} s`;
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
    const step = () => {
      slider.value = from + (performance.now() - began) / 1000;
      show();
      if (slider.valueAsNumber < duration) request = requestAnimationFrame(step);
      else pause();
    };
    moved = true;
    button.textContent = "Pause";
    step();
  };

  button.addEventListener("click", () => (request === null ? play() : pause()));
  slider.addEventListener("input", () => {
    moved = true;
    pause();
    show();
  });
  show();
}
