const CIRCLE = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";

const PATHS = {
  bad: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM6 6l4 4m0-4l-4 4",
  warn: "M8 2l6.5 11.5h-13zM8 6.5v3m0 2v.01",
  good: `${CIRCLE}M5.3 8.2l1.9 1.9 3.5-3.9`,
  info: `${CIRCLE}M8 7.5V11m0-5.8v.01`,
  plain: "M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5z",
  flag: "M3.5 14V2.5h9l-2 3 2 3h-9",
  right: "M6 3.5L10.5 8 6 12.5",
  down: "M3.5 6L8 10.5 12.5 6",
  up: "M3.5 10L8 5.5l4.5 4.5",
  close: "M4 4l8 8m0-8l-8 8",
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  shield: "M8 1.75l5.25 2v4c0 3-2 5.4-5.25 6.5C4.75 13.15 2.75 10.75 2.75 7.75v-4zM5.8 8l1.6 1.6 2.9-3.2",
  refresh: "M13.25 8a5.25 5.25 0 1 1-1.7-3.87M12.25 1.5v3h-3",
};

export const Icon = ({ name }: { name: keyof typeof PATHS }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
