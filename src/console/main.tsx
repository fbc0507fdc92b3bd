import { render } from "preact";
import { App } from "./app.js";
import { followHistory } from "./lib/navigation.js";
import { restoreTheme } from "./lib/theme.js";
import { restoreToken } from "./lib/token.js";

restoreToken();
restoreTheme();
followHistory();
render(<App />, document.body);
