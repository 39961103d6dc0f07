// The API's answers, as far as the page reads them. Only the type checker loads this file. Times are ISO 8601 text.

/**
 * @typedef {"queued" | "processing" | "retrying" | "done" | "failed" | "withdrawn" | "removing" | "removed"} VideoState
 */

/**
 * @typedef {object} Accepted
 * @property {string} id
 * @property {VideoState} state
 */

/**
 * @typedef {object} Video
 * @property {string} id
 * @property {VideoState} state
 * @property {string | null} stage
 * @property {string | null} reason
 * @property {string | null} title
 * @property {string | null} description
 * @property {string | null} channel
 * @property {string | null} page_url
 * @property {string | null} published_at
 * @property {string | null} accepted_at
 * @property {string | null} language
 * @property {number | null} duration_s
 * @property {boolean} partial
 * @property {boolean} has_thumbnail
 */

/**
 * @typedef {object} Word
 * @property {string} word
 * @property {number} start_s
 * @property {boolean} joined No space comes before it.
 * @property {string | null} heard What the model wrote, if this was respelt.
 */

/**
 * @typedef {object} Transcript
 * @property {Word[]} words
 * @property {string | null} method
 * @property {string | null} model
 */

/**
 * @typedef {object} Moment
 * @property {number} start_s
 * @property {number} end_s
 * @property {string} text
 * @property {string} before
 * @property {string} quote
 * @property {string} after
 * @property {number} confidence
 * @property {string} url
 * @property {"said" | "sounds_like"} kind
 * @property {boolean} crosses_sentence
 * @property {string | null} heard
 */

/** @typedef {Video & {moments: Moment[], moment_count: number, copies: Video[], copy_count: number}} Hit */

/** @typedef {{value: string, label: string, count: number}} FacetValue */

/** @typedef {Record<"language" | "source" | "source_kind" | "channel", FacetValue[]>} Facets */

/** @typedef {{start: string, end: string}} Gap */

/**
 * @typedef {object} Covers
 * @property {number} in_pipeline
 * @property {number | null} oldest_in_pipeline_s
 * @property {number} held Videos that wait because their source is paused.
 * @property {number} coverage
 * @property {Gap[]} gaps
 * @property {boolean} rebuilding
 */

/** @typedef {{text: string, videos: number, query: string}} AlsoHeard */

/** @typedef {{summary: string, hidden_by_filters: number}} NothingFound */

/**
 * @typedef {object} Results
 * @property {number} total
 * @property {Hit[]} hits
 * @property {string | null} next_cursor
 * @property {Facets} facets Only on the first page.
 * @property {AlsoHeard[]} also_heard_as
 * @property {NothingFound | null} nothing_found
 * @property {Covers} covers
 */

/** @typedef {{start: string, count: number, total: number, share: number}} Period */

/**
 * @typedef {object} Timeline
 * @property {"minute" | "hour" | "day" | "week" | "month" | "year"} interval
 * @property {Period[]} periods
 */

/**
 * @typedef {object} Source
 * @property {string} id
 * @property {string} kind
 * @property {string} url
 * @property {string} title
 * @property {boolean} paused
 * @property {string[]} vocabulary
 * @property {string | null} last_success_at
 * @property {string | null} last_error
 * @property {number} failures
 * @property {number} videos_found
 * @property {Gap[]} gaps
 */

/**
 * @typedef {object} Alert
 * @property {string} id
 * @property {string} name
 * @property {string} query
 * @property {string} feed_url
 * @property {string | null} webhook_host
 */

/**
 * @typedef {object} StageStatus
 * @property {number} workers
 * @property {number} lag
 * @property {number} rate_per_s
 * @property {number | null} oldest_unfinished_s
 * @property {number} retrying
 * @property {string | null} waiting_for
 * @property {number} dead_letters
 */

/**
 * @typedef {object} Status
 * @property {Record<string, StageStatus>} stages
 * @property {number} in_pipeline
 * @property {number} coverage
 */

/**
 * @typedef {object} Operation
 * @property {string} id
 * @property {"reindex" | "replay" | "redrive" | "discard" | "upgrade" | "restore"} kind
 * @property {"queued" | "running" | "done" | "failed" | "cancelled"} state
 * @property {number} done
 * @property {number | null} total
 * @property {string} requested_at
 * @property {string | null} finished_at
 * @property {string | null} error
 * @property {boolean} cancellable
 */

/** @typedef {{detail?: string, position?: number}} ProblemDetails */

export {};
