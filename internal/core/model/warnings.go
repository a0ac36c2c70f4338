package model

import "slices"

// Warning names a kind of warning, so that an object can silence it. The empty name is that of errors, and of
// the warnings that cannot be silenced.
type Warning string

// The warnings. Users' files hold these names, so none may change.
const (
	WarningBadAnnotation     Warning = "bad-annotation"
	WarningBudgetGap         Warning = "budget-gap"
	WarningBurstable         Warning = "burstable"
	WarningDroppedKey        Warning = "dropped-key"
	WarningEmptyBuffer       Warning = "empty-buffer"
	WarningFewSpotTypes      Warning = "few-spot-types"
	WarningForeignZone       Warning = "foreign-zone"
	WarningFrozenBudget      Warning = "frozen-budget"
	WarningGateOff           Warning = "gate-off"
	WarningIgnoredField      Warning = "ignored-field"
	WarningIgnoredValues     Warning = "ignored-values"
	WarningMaxPods           Warning = "max-pods"
	WarningMinValues         Warning = "min-values"
	WarningMissingClass      Warning = "missing-class"
	WarningMissingReference  Warning = "missing-reference"
	WarningNoPool            Warning = "no-pool"
	WarningOldAPI            Warning = "old-api"
	WarningPlaceholder       Warning = "placeholder"
	WarningReservedCapacity  Warning = "reserved-capacity"
	WarningSelector          Warning = "selector"
	WarningStaticLimit       Warning = "static-limit"
	WarningTinyAmount        Warning = "tiny-amount"
	WarningTooLarge          Warning = "too-large"
	WarningUnknownKey        Warning = "unknown-key"
	WarningUnknownLabel      Warning = "unknown-label"
	WarningUnknownValue      Warning = "unknown-value"
	WarningUnsupportedKind   Warning = "unsupported-kind"
	WarningUnusedBudget      Warning = "unused-budget"
	WarningUnusedOverlay     Warning = "unused-overlay"
	WarningUserData          Warning = "user-data"
	WarningWindowsIPv6       Warning = "windows-ipv6"
	WarningZeroLimit         Warning = "zero-limit"
	WarningZoneWithoutSubnet Warning = "zone-without-subnet"
)

// Warnings lists them all.
func Warnings() []Warning {
	return []Warning{
		WarningBadAnnotation, WarningBudgetGap, WarningBurstable, WarningDroppedKey, WarningEmptyBuffer, WarningFewSpotTypes, WarningForeignZone,
		WarningFrozenBudget, WarningGateOff, WarningIgnoredField, WarningIgnoredValues, WarningMaxPods, WarningMinValues, WarningMissingClass,
		WarningMissingReference, WarningNoPool, WarningOldAPI, WarningPlaceholder, WarningReservedCapacity, WarningSelector, WarningStaticLimit,
		WarningTinyAmount, WarningTooLarge, WarningUnknownKey, WarningUnknownLabel, WarningUnknownValue, WarningUnsupportedKind,
		WarningUnusedBudget, WarningUnusedOverlay, WarningUserData, WarningWindowsIPv6, WarningZeroLimit, WarningZoneWithoutSubnet,
	}
}

// SilencedBy reports whether the warning is among those that an object ignores.
func (w Warning) SilencedBy(ignored []string) bool {
	return w != "" && slices.Contains(ignored, string(w))
}

// Tag ends a message with the warning's name, if it has one.
func (w Warning) Tag(message string) string {
	if w == "" {
		return message
	}
	return message + " [" + string(w) + "]"
}
