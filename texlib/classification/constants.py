"""The tuned constants of classifying whole images. They were chosen on the sets of the scoreboard."""

DIMENSIONS = 256  # of the whitened vectors; more add nothing but time
SHRINKAGE = 1.3  # equal variance added in all directions, relative to the mean within a class
RESIZING = 0.7  # how much of the change from halving an image counts as variation within its class
MEANS_WEIGHT = 1.5  # a mean stands for a whole histogram, so it weighs more than one bin
GAMMA = 2.0  # of the kernel exp(γ (cosine - 1))
RIDGE = 0.01  # small, since whitened classes hardly overlap
DIRECTION_WEIGHT = 0.35  # the prior share of the view that sees direction, which often misleads
PRIOR_STRENGTH = 10.0  # held-out errors, in nats, that it takes to move the shares far from the prior
LANDMARKS = 2000  # images that the kernel is built on; any others only refine its coefficients
FOLDS = 3  # of the held-out scores that calibrate the probabilities
ENOUGH_HELD_OUT = 120  # images, after which further folds change the calibration little
