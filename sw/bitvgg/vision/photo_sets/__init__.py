"""Makes a classifier's photo set from labelled photographs."""
