import type { Tone } from "../lib/words.js";
import { Icon } from "./icon.js";

interface Props {
  label: string;
  value: string;
  note: string;
  tone?: Tone | false;
  href?: string;
}

export function Tile({ label, value, note, tone, href }: Props) {
  const Box = href ? "a" : "div";
  return (
    <Box class={`card tile ${tone || ""}`} href={href}>
      {label}
      <strong>
        {tone && <Icon name={tone} />}
        {value}
      </strong>
      <small>{note}</small>
    </Box>
  );
}
