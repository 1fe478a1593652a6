package rules

// All lists every rule, causes before their symptoms. Among findings of equal
// severity this is the order of a report, and where two findings explain the
// same symptom, it folds under the earlier.
func All() []*Rule {
	return []*Rule{
		&configIllegal,
		&timeoutSession,
		&timeoutHeartbeat,
		&assignorMismatch,
		&groupCoordinator,
		&groupFencedInstance,
		&lagOpenTransaction,
		&lagThrottled,
		&partitionStuck,
		&pollEvictions,
		&pollStalled,
		&rebalanceStuck,
		&rebalanceFrequent,
		&timeoutPollInterval,
		&assignorEager,
		&lagOffsetAhead,
		&lagDataLoss,
		&lagSkipped,
		&lagRewound,
		&groupNoConsumers,
		&groupMissingMembers,
		&assignmentUnowned,
		&assignmentSubscriptionMismatch,
		&assignmentHotPartition,
		&assignmentSkew,
		&slowdownRelease,
		&slowdownShared,
		&trafficSurge,
		&lagGrowing,
		&lagBehind,
		&lagRetentionRisk,
		&lagTooOld,
		&lagUncommitted,
		&configIgnoredKey,
		&timeoutDrift,
		&assignorHandoffPause,
		&assignmentIdleMembers,
		&lagLeftoverTopic,
	}
}
