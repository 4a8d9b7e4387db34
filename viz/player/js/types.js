// What Python sends (viz/player/scene.py and viz/player/deck.py), and the player's own state.
// A Ref is a row of a scene's table: one number for each thread, Infinity where it takes no part.

/** @typedef {number} Ref */
/** @typedef {Record<string, string>} Params */

/**
 * @typedef {object} Access
 * @property {number} array an index into `arrays`
 * @property {number} line
 * @property {"load" | "store" | "atomic_add"} kind
 * @property {number} width elements per lane
 * @property {Ref} address row by row
 * @property {Ref | null} memory the true address, in a matrix that is stored by columns
 * @property {Ref[]} values what a store writes
 * @property {Ref[]} origins the elements of A and B that those are copies of, or -1
 * @property {Ref} cost sectors or wavefronts, per warp
 * @property {Ref} conflicts
 */

/**
 * @typedef {object} Frame
 * @property {"index" | "memory" | "load" | "wait" | "barrier" | "compute" | "store" | "result"} phase
 * @property {"" | "fetch" | "stash" | "copy" | "read"} part half of a phase, done ahead of time
 * @property {number | null} k the one that it is named for
 * @property {string} label only ever shown
 * @property {number[]} ks
 * @property {number[]} lines
 * @property {[number, string, Ref][]} values line, name and value
 * @property {Access[]} accesses
 * @property {Ref[]} products the origins of the two factors, in pairs
 * @property {number} productLine
 * @property {Ref | null} sums the partial sum of every cell of C, or of each block's tile
 * @property {Ref[][] | null} fragments of its first matrix instruction: the origins of what each
 *   lane holds of A, and of B
 * @property {number} landed the groups of asynchronous copies that it has waited for
 */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {"error" | "note" | "speed"} severity
 * @property {boolean} folded under the first, which it repeats or follows from
 * @property {{row: number, col: number, missing: number[], extra: number[]} | null} cell
 *   a wrong one: the values of k that it lacks, and the origins of factors that do not belong
 * @property {number} line
 * @property {string} message
 * @property {number} thread
 * @property {number} frame
 * @property {[string, number] | null} element
 */

/**
 * @typedef {object} Listing
 * @property {string} text
 * @property {string[]} settings its lines that give sizes
 * @property {number[]} body the kernel's first and last line
 * @property {number[]} [origins] for each line, the line of the traced text that it is, or 0
 */

/**
 * @typedef {object} SceneData
 * @property {number[]} shape
 * @property {number[]} block
 * @property {number[]} grid
 * @property {number[]} tile a block's rows and columns of C, or 1 by 1 if they are not known
 * @property {boolean} sumsByBlock blocks share tiles, so each has sums of its own
 * @property {Listing} listing the text that was traced
 * @property {Listing | null} inC the same kernel, if it is a built-in one
 * @property {{name: string, role: "A" | "B" | "C" | null, shape: number[], bytes: number}[]} arrays
 *   those with no role are in shared memory
 * @property {Ref[]} inputs A and B
 * @property {Ref} owners the thread that stores each cell of C
 * @property {Ref | null} result all of C, where the last frame shows it
 * @property {boolean} correct
 * @property {Frame[]} frames
 * @property {boolean} complete
 * @property {Finding[]} findings
 * @property {number[][]} table start, rows, columns and a constant to add
 */

/** @typedef {{label: string, set: Params | null, href: string, unless: Record<string, string[]> | null}} Action */

/**
 * @typedef {object} Bar
 * @property {string} label
 * @property {number} value
 * @property {string} text
 * @property {boolean} current
 * @property {boolean} modelled
 * @property {Params | null} set what a click on the label changes
 * @property {string} note
 */

/**
 * @typedef {object} Wave
 * @property {string} label
 * @property {string} caption
 * @property {number} first block
 * @property {number[]} tiles numbered row by row, in the blocks' order
 * @property {boolean} from_end only the tiles of later waves are still to do
 * @property {string} reads
 * @property {string} tally
 * @property {number[][]} runs where blocks share tiles: each one's start and end, counted in tiles
 * @property {boolean} adds it shows the sums meeting in C
 */

/**
 * @typedef {object} WholeGpu
 * @property {number[]} shape of C
 * @property {number[]} tile
 * @property {string} device
 * @property {number} sms
 * @property {number} resident
 * @property {string} room
 * @property {string} outside
 * @property {Wave[]} waves
 * @property {Params[][]} inside leads into a block: by whether it is in the last row, and column
 * @property {number[]} sharers of each tile, if blocks share them and they are few
 * @property {number | null} first_gained of the SMs that one block for each tile would leave idle
 */

/** @typedef {{titles: string[], rows: string[], columns: string[], cells: (Bar | null)[][]}} Board */

/**
 * @typedef {object} Control
 * @property {"buttons" | "select" | "text" | "range" | "switch" | "matrix"} kind
 * @property {string} name
 * @property {string} label
 * @property {string} value
 * @property {[string, string][]} options value and label
 * @property {string} hint
 * @property {boolean} folded
 */

/**
 * @typedef {object} Card
 * @property {string} headline
 * @property {string} aside
 * @property {Bar[]} bars
 * @property {string[]} facts
 * @property {string} note
 * @property {boolean} busy
 * @property {Action[]} actions
 * @property {boolean} [modelled] the headline's figure
 * @property {string} [reason]
 * @property {string} [why]
 * @property {Bar[]} [limits]
 * @property {Bar[]} [choices]
 */

/**
 * @typedef {object} Variant
 * @property {string | null} scene
 * @property {Card | null} card
 * @property {Card | null} second
 * @property {string} label
 * @property {string[]} offsets
 */

/**
 * @typedef {object} Slide
 * @property {string} title
 * @property {string} subject what is shown, for where the controls are not
 * @property {Variant[]} variants the mapping, and its swap if there is one
 * @property {boolean} swap
 * @property {string} panel
 * @property {string} zoom
 * @property {number[] | null} frames the frames that a lesson plays
 * @property {Params} start the thread, finding and language of its link
 * @property {string} say
 * @property {string} ask
 * @property {string} answer
 * @property {"" | "thread"} picture
 * @property {WholeGpu | null} gpu
 * @property {Board | null} board
 * @property {Bar[]} rungs
 * @property {string} svg
 * @property {string[][]} table
 * @property {string} source
 * @property {Card | null} notice shown in place of a picture
 * @property {number | null} line of the text, that the notice is about
 */

/**
 * @typedef {object} Deck
 * @property {string} key the playhead is kept for as long as this stays the same
 * @property {Slide[]} slides
 * @property {Record<string, string>} scenes packed, by id
 * @property {Control[]} controls
 * @property {Action[]} actions
 * @property {Control | null} tabs
 * @property {string} title of a lesson
 * @property {[number, string][]} chapters the first slide and the title of each lesson in a lecture
 * @property {string} below what the page has under the player
 * @property {{text: string, picker: string, max_lines: number} | null} editor
 * @property {Params | null} before where the clicker goes from the first slide
 * @property {Params | null} after
 * @property {string} page
 * @property {string} serial of the request that this answers
 * @property {boolean} linked whether the address had any settings
 * @property {Params} start
 * @property {Params} params the settings in use
 * @property {Params} kept those, and the ones that are not in use just now
 * @property {Params} rejected
 * @property {string[]} notices
 * @property {Action[]} downloads
 * @property {{name: string, text: string} | null} file
 * @property {{address: string, qr: string} | null} join
 * @property {boolean} followSwap whether the rest of the page depends on the swap
 */

/**
 * @typedef {object} State
 * @property {number} slide
 * @property {number} frame
 * @property {number} thread counted through the whole launch
 * @property {boolean} swap
 * @property {boolean} revealed
 * @property {string} zoom
 * @property {string} panel
 * @property {Finding | null} finding
 * @property {boolean} [quiet] about findings, while the room is asked for them
 */

/** @typedef {{array: number, address: number}} Cell */
/** @typedef {{x: number, y: number, w: number, h: number}} Box */
/** @typedef {(changes: Params) => void} Send */
