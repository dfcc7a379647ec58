"""The catalogue's entries for the metrics of regression."""

from functools import partial

from foldwise.core.data.parameters import Allowed, number
from foldwise.core.scoring import derivatives, losses, scaled_errors
from foldwise.core.scoring.formulas import TARGET_VARIES, call
from foldwise.core.scoring.metric import Metric, Undefined, mean_of
from foldwise.core.scoring.ranges import ONE_OR_LESS, ZERO_OR_MORE

CONSTANT_TARGET = Undefined(
    "constant_target", "The target does not vary among the test rows, or varies too much to square."
)
NO_SCALE = Undefined(
    "constant_target",
    "{rows} test rows are in a series where the naive forecast makes no error on the training rows, or has too few.",
)
NO_LOGARITHM = Undefined("outside_domain", "{rows} test rows have a target or prediction of -1 or less.")
NO_DEVIANCE = Undefined(
    "outside_domain", "{rows} test rows have a target or prediction that is too low for this deviance."
)

# No Tweedie distribution has a power between 0 and 1.
TWEEDIE_POWER = Allowed(
    "a number from 1 to 10, or from -10 to 0", {"type": "number"}, lambda power: -10 <= power <= 0 or 1 <= power <= 10
)

# All but two are losses, which are 0 at best and have no worst value.
_loss = partial(Metric, kinds=("regression",), higher_is_better=False, possible_scores=ZERO_OR_MORE)
_scaled_loss = partial(
    _loss,
    needs_one_series=True,
    arguments={"season": number(1, 10**6, whole=True)},
    undefined=NO_SCALE,
    domain=scaled_errors.absolute,
)

REGRESSION_METRICS = [
    _loss(
        name="mse",
        description="Mean squared error.",
        compute=losses.mean_squared_error,
        per_row=losses.squared_error,
        formula_template=call("mean_squared_error"),
    ),
    _loss(
        name="rmse",
        description="Root mean squared error.",
        compute=losses.root_mean_squared_error,
        derivative=partial(derivatives.of_root_mean, losses.squared_error),
        formula_template=call("root_mean_squared_error"),
    ),
    _loss(
        name="mae",
        description="Mean absolute error.",
        compute=mean_of(losses.absolute_error),
        per_row=losses.absolute_error,
        formula_template=call("mean_absolute_error"),
    ),
    _loss(
        name="mape",
        description="Mean absolute error as a fraction of the target.",
        compute=mean_of(losses.relative_error),
        per_row=losses.relative_error,
        formula_template=call("mean_absolute_percentage_error", only_if="y.all()"),
        undefined=Undefined("zero_target", "{rows} test rows have a target of zero."),
        domain=losses.relative_error,
    ),
    Metric(
        name="r2",
        description="Share of variance explained.",
        kinds=("regression",),
        compute=losses.r2,
        derivative=derivatives.of_r2,
        formula_template=call("r2_score", only_if=TARGET_VARIES),
        possible_scores=ONE_OR_LESS,
        undefined=CONSTANT_TARGET,
    ),
    Metric(
        name="explained_variance",
        description="`r2` that forgives a constant offset.",
        kinds=("regression",),
        compute=losses.explained_variance,
        derivative=derivatives.of_explained_variance,
        formula_template=call("explained_variance_score", only_if=TARGET_VARIES),
        possible_scores=ONE_OR_LESS,
        undefined=CONSTANT_TARGET,
    ),
    _loss(
        name="median_absolute_error",
        description="Median absolute error.",
        compute=losses.median_absolute_error,
        formula_template=call("median_absolute_error"),
    ),
    _loss(
        name="max_error",
        description="Largest absolute error.",
        compute=losses.max_error,
        formula_template="metrics.max_error(y, out.prediction)",
        is_extreme=True,
    ),
    _loss(
        name="mean_squared_log_error",
        description="`mse` of log(1 + y).",
        compute=mean_of(losses.squared_log_error),
        per_row=losses.squared_log_error,
        formula_template=call("mean_squared_log_error"),
        undefined=NO_LOGARITHM,
        domain=losses.squared_log_error,
    ),
    _loss(
        name="root_mean_squared_log_error",
        description="`rmse` of log(1 + y).",
        compute=losses.root_mean_squared_log_error,
        derivative=partial(derivatives.of_root_mean, losses.squared_log_error),
        formula_template=call("root_mean_squared_log_error"),
        undefined=NO_LOGARITHM,
        domain=losses.squared_log_error,
    ),
    _loss(
        name="mean_poisson_deviance",
        description="For counts.",
        compute=mean_of(losses.poisson_deviance),
        per_row=losses.poisson_deviance,
        formula_template=call("mean_poisson_deviance"),
        undefined=NO_DEVIANCE,
        domain=losses.poisson_deviance,
    ),
    _loss(
        name="mean_gamma_deviance",
        description="For amounts.",
        compute=mean_of(losses.gamma_deviance),
        per_row=losses.gamma_deviance,
        formula_template=call("mean_gamma_deviance"),
        undefined=NO_DEVIANCE,
        domain=losses.gamma_deviance,
    ),
    _loss(
        name="mean_tweedie_deviance",
        description="For amounts that are often zero, such as claims: `mean_tweedie_deviance(power=1.5)`.",
        compute=mean_of(losses.tweedie_deviance),
        per_row=losses.tweedie_deviance,
        formula_template=call("mean_tweedie_deviance", "y, out.prediction, power={power}"),
        arguments={"power": TWEEDIE_POWER},
        undefined=NO_DEVIANCE,
        domain=losses.tweedie_deviance,
    ).with_arguments({"power": 1.5}),
    _loss(
        name="wape",
        description="Absolute errors as a share of the absolute targets, each summed.",
        compute=losses.wape,
        derivative=derivatives.of_wape,
        formula_template="np.average(abs(y - out.prediction), weights=w) / np.average(abs(y), weights=w)",
        undefined=Undefined("zero_target", "Every test row has a target of zero."),
    ),
    _scaled_loss(
        name="mase",
        description="`mae` over that of the naive forecast on the same series' training rows.",
        compute=mean_of(scaled_errors.absolute),
        per_row=scaled_errors.absolute,
        formula_template="np.average(abs(y - out.prediction) / out.naive_loss({season}, 1), weights=w)",
    ).with_arguments({"season": 1}),
    _scaled_loss(
        name="rmsse",
        description="`rmse` over that of the naive forecast on the same series' training rows, averaged over series.",
        compute=scaled_errors.rmsse,
        derivative=scaled_errors.derivative_of_rmsse,
        formula_template="mean_of_roots((y - out.prediction) ** 2 / out.naive_loss({season}, 2), out.series, w)",
    ).with_arguments({"season": 1}),
    _loss(
        name="pinball",
        description="The loss of a quantile forecast, as in `pinball(quantile=0.9)`.",
        compute=mean_of(losses.pinball),
        per_row=losses.pinball,
        formula_template=call("mean_pinball_loss", "y, out.prediction, alpha={quantile}"),
        arguments={"quantile": number(0, 1)},
    ).with_arguments({"quantile": 0.5}),
]
