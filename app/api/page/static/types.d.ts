// The types that nearly every module uses. Only the type checker reads this.

type Child = import("./vendor/preact/used.d.ts").VNode | string | number | false | null | undefined | Child[];

type Target = HTMLInputElement & HTMLVideoElement & HTMLDialogElement & HTMLFormElement;
type Events = GlobalEventHandlersEventMap;
type Attributes =
  & { [Name in keyof Events as `on${Name}`]?: (event: Events[Name], element: Target) => unknown }
  & { ref?: (element: Target | null) => unknown }
  & Record<string, string | number | boolean | null | undefined | Function>;

/** What a form holds. */
type Fields = Record<string, string>;

type FilterName = "since" | "until" | "length" | "state" | "stage" | "language" | "source" | "channel" | "tag";
type OriginName =
  | `${"added" | "transcribed"}_${"since" | "until"}`
  | "model"
  | "processing_version"
  | "max_confidence";
type PlaceName = "view" | "q" | "sort" | "mode" | "pages" | "cursor" | "video" | "t";
type ChartName = "chart" | "versus" | "interval";
/** What the page reads from its address, which may hold other names too. */
type Values = Partial<Record<PlaceName | ChartName | FilterName | OriginName | "time_zone", string>>;
