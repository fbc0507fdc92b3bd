import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Right } from "../../model/answers/access.js";

export const Rights = createContext<Right[]>([]);

export const useMayReadContent = (): boolean => useContext(Rights).includes("content");
