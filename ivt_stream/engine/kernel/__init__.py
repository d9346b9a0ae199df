"""The compiled part of the engine. Every function here is plain Python that Numba can compile.

How a sample moves through it
-----------------------------
All that the engine remembers is one record of fixed size, the `State`, which each stage is given.
A sample gets a number and a `Slot` in the state's ring, and then passes these stages:

1. `timing` admits it, unless its time is a repeat or a stray. `rate` follows the sample rate.
2. `gap_fill` can bridge short gaps, and `eyes` makes one gaze of the two eyes.
3. `smoothing` takes a median or a mean over its neighbours.
4. `window` chooses two samples around it, and `velocity` measures the speed between them.
   `adaptive` can give it a threshold of its own, which follows the noise.
5. `labels` calls it a fixation, a saccade, a gap or unclassified.
6. `grouping` adds it to a run of samples with the same label. `spans` keeps a run's sums.
7. `merging` joins close fixations, discards short ones, and so makes the events final.
8. `ends` publishes each final event, as soon as it is known whether it overlaps a blink.

Most stages need some samples after the one that they work on, so each lags behind the one before.
`State.cursors` counts how many samples each is done with, and `stages` moves them all forward.

Beside this path, `onsets` watches the unsmoothed gaze from stage 2, to announce a start before the
filter knows. `starts` later matches each start with a final event, or retracts it. `lids` looks for
blinks in the eyes' openness and `gap_blinks` in the runs of stage 6, and `blinks` publishes them.

Results are written as records to `State.output`, and `engine/output.py` makes messages of them.
Settings are data in `State.rules`, so that no option needs a new compile. `entry` has the one
function that Python calls, and `compiler` all that concerns Numba.
"""
