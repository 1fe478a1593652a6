package rules

// All lists every rule, causes before their symptoms. Among findings of equal
// severity this is the order of a report, and where two findings explain the
// same symptom, it folds under the earlier.
func All() []*Rule {
	return []*Rule{
		&groupCoordinator,
		&pollEvictions,
		&pollStalled,
		&rebalanceStuck,
		&partitionStuck,
		&rebalanceFrequent,
		&groupNoConsumers,
		&groupMissingMembers,
		&assignmentUnowned,
		&lagOffsetAhead,
		&lagDataLoss,
		&lagOpenTransaction,
		&assignmentSubscriptionMismatch,
		&assignmentHotPartition,
		&assignmentSkew,
		&lagGrowing,
		&lagRetentionRisk,
		&lagUncommitted,
		&assignmentIdleMembers,
		&lagLeftoverTopic,
	}
}
