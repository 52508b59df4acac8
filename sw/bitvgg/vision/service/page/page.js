import { watchLive } from "./live.js";
import { acceptUploads } from "./uploads.js";

acceptUploads();
watchLive();
